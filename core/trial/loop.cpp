#include "core/trial/loop.hpp"

#include <sys/eventfd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <crashlab/descriptor.hpp>
#include <crashlab/problem.hpp>

#include "core/base/interrupt.hpp"

namespace crashlab {

namespace asio = boost::asio;

namespace {

void throw_interrupted() {
    throw failure("interrupted", "the trial was interrupted");
}

} // namespace

struct Loop::Stop {
    Stop(Loop& loop, const std::stop_token& token)
        : watch(loop, event.get()), on_request(token, [this] { ::eventfd_write(event.get(), 1); }) {}

    Descriptor event{checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")};
    Watch watch;
    std::stop_callback<Callback> on_request;
};

struct Loop::State {
    asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
};

struct Loop::Watch::State : std::enable_shared_from_this<State> {
    State(asio::io_context& context, int number) : descriptor(context, number) {}

    void wait(asio::posix::descriptor_base::wait_type event, Callback callback) {
        descriptor.async_wait(event, [alive = weak_from_this(), callback = std::move(callback)](const auto& error) {
            if (!error && !alive.expired()) {
                callback();
            }
        });
    }

    asio::posix::stream_descriptor descriptor;
};

Loop::Watch::Watch(Loop& loop, int descriptor) : state_(std::make_shared<State>(loop.state_->context, descriptor)) {}

Loop::Watch::~Watch() {
    state_->descriptor.release();
}

void Loop::Watch::when_readable(Callback callback) {
    state_->wait(asio::posix::descriptor_base::wait_read, std::move(callback));
}

void Loop::Watch::when_writable(Callback callback) {
    state_->wait(asio::posix::descriptor_base::wait_write, std::move(callback));
}

Loop::Loop() : state_(std::make_unique<State>()), interrupt_(*this, interrupt_descriptor()) {
    interrupt_.when_readable(throw_interrupted);
}

Loop::~Loop() = default;

void Loop::stop_with(const std::stop_token& token) {
    stop_ = std::make_unique<Stop>(*this, token);
    stop_->watch.when_readable(throw_interrupted);
}

void Loop::post(Callback callback) {
    asio::post(state_->context, std::move(callback));
}

void Loop::after(std::chrono::milliseconds delay, Callback callback) {
    auto timer = std::make_shared<asio::steady_timer>(state_->context, delay);
    timer->async_wait([timer, callback = std::move(callback)](const auto& error) {
        if (!error) {
            callback();
        }
    });
}

bool Loop::run_until(const std::function<bool()>& finished, Clock::time_point deadline) {
    while (!finished()) {
        if (state_->context.run_one_until(deadline) == 0) {
            return false;
        }
    }
    return true;
}

} // namespace crashlab

#include "core/trial/channel.hpp"

#include <sys/socket.h>

#include <crashlab/problem.hpp>

namespace crashlab {
namespace {

constexpr std::chrono::seconds patience{120};
constexpr std::size_t most_unsent = std::size_t{1} << 20U;
constexpr std::size_t most_content = std::size_t{1} << 30U;

} // namespace

void throw_refusal(const Frame& frame) {
    throw failure("guest_supervisor_failed", "in the box: " + text_at(frame.fields, "message"));
}

Channel::Channel(Loop& loop, Descriptor socket) : loop_(loop), socket_(std::move(socket)), watch_(loop, socket_.get()) {
    watch_.when_readable([this] { receive(); });
}

void Channel::send(Op op, std::uint32_t id, const json::object& fields, std::string_view bytes) {
    guest::append_frame(unsent_, op, id, fields, bytes);
    if (!std::exchange(flush_due_, true)) {
        watch_.when_writable([this] { flush(); });
    }
}

std::uint32_t Channel::open(Op op, const json::object& fields, Handler handler, std::string_view bytes) {
    const auto id = std::exchange(next_id_, next_id_ + 2);
    route(id, std::move(handler));
    send(op, id, fields, bytes);
    return id;
}

void Channel::post(Op op, const json::object& fields, std::string_view bytes) {
    const auto handler = [this](const Frame& frame) {
        forget(frame.id);
        if (frame.op != Op::done) {
            throw_refusal(frame);
        }
    };
    open(op, fields, handler, bytes);
}

json::object Channel::call(Op op, const json::object& fields, std::string* content) {
    std::optional<json::object> result;
    const auto id = open(op, fields, [&](const Frame& frame) {
        if (frame.op == Op::done) {
            result = frame.fields;
        } else if (frame.op == Op::data && content != nullptr && content->size() < most_content) {
            content->append(frame.bytes);
        } else {
            throw_refusal(frame);
        }
    });
    await([&] { return result.has_value(); });
    forget(id);
    return std::move(result).value_or(json::object());
}

void Channel::await(const std::function<bool()>& finished) {
    if (!loop_.run_until(finished, Loop::Clock::now() + patience)) {
        throw failure("guest_supervisor_timeout", "the box's supervisor stopped answering");
    }
}

void Channel::throttle() {
    await([this] { return unsent_.size() < most_unsent; });
}

void Channel::route(std::uint32_t id, Handler handler) {
    routes_[id] = std::make_shared<Handler>(std::move(handler));
}

void Channel::receive() {
    std::array<char, std::size_t{128} << 10U> block; // NOLINT(*-member-init): filled by recv.
    const auto count = ::recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) {
        throw failure("guest_supervisor_ended_before_verification", "the box ended before the trial did");
    }
    const bool was_due = std::exchange(flush_due_, true);
    decoder_.feed({block.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
    while (const auto frame = decoder_.next()) {
        deliver(*frame);
    }
    if (!was_due) {
        flush();
    }
    watch_.when_readable([this] { receive(); });
}

void Channel::deliver(const Frame& frame) {
    if (const auto notice = notices_.find(frame.op); notice != notices_.end()) {
        notice->second(frame);
    } else if (const auto route = routes_.find(frame.id); route != routes_.end()) {
        // A handler may forget its own id.
        const auto handler = route->second;
        (*handler)(frame);
    }
}

void Channel::flush() {
    if (!unsent_.empty()) {
        const auto count = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        // A broken channel is reported by `receive`, after whatever the supervisor last said.
        unsent_.erase(0, count >= 0 ? static_cast<std::size_t>(count) : errno == EAGAIN ? 0 : unsent_.size());
    }
    flush_due_ = !unsent_.empty();
    if (flush_due_) {
        watch_.when_writable([this] { flush(); });
    }
}

} // namespace crashlab

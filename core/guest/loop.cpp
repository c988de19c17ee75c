#include "core/guest/loop.hpp"

#include <span>

namespace crashlab::guest {

Loop::Loop() : epoll_(checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {}

void Loop::turn(int timeout_ms) {
    const int count = ::epoll_wait(epoll_.get(), ready_.data(), static_cast<int>(ready_.size()), timeout_ms);
    if (count < 0 && errno == EINTR) {
        return;
    }
    for (const auto& event : std::span(ready_).first(static_cast<std::size_t>(checked(count, "epoll_wait")))) {
        if (const auto* source = static_cast<const Source*>(event.data.ptr)) {
            const auto handler = source->handler_; // A copy, as it may destroy its source.
            handler(event.events);
        }
    }
}

Source::Source(Loop& loop, Descriptor descriptor, Handler handler, std::uint32_t events)
    : loop_(loop), descriptor_(std::move(descriptor)), handler_(std::move(handler)) {
    want(events);
}

Source::~Source() {
    // Closing is not enough: a child that is just starting holds a copy of every descriptor.
    if (events_ != 0) {
        ::epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, get(), nullptr);
    }
    for (auto& event : loop_.ready_) {
        if (event.data.ptr == this) {
            event.data.ptr = nullptr;
        }
    }
}

void Source::want(std::uint32_t events) {
    if (events == events_) {
        return;
    }
    epoll_event event{events, {this}};
    const int change = events_ == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
    checked(::epoll_ctl(loop_.epoll_.get(), events == 0 ? EPOLL_CTL_DEL : change, get(), &event), "epoll_ctl");
    events_ = events;
}

} // namespace crashlab::guest

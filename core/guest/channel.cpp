#include "core/guest/channel.hpp"

#include <fcntl.h>
#include <poll.h>

#include <crashlab/text.hpp>

namespace crashlab::guest {
namespace {

constexpr std::size_t max_queued = std::size_t{512} << 10U;

Descriptor without_blocking(Descriptor descriptor) {
    checked(::fcntl(descriptor.get(), F_SETFL, O_NONBLOCK), "fcntl", "the channel");
    return descriptor;
}

/// The bytes that a read or write on the channel moved.
std::size_t moved(ssize_t count) {
    if (count == 0 || (count < 0 && (errno == EPIPE || errno == ECONNRESET))) {
        ::_exit(0);
    }
    return count < 0 && errno == EAGAIN ? 0 : static_cast<std::size_t>(checked(count, "use", "the channel"));
}

} // namespace

Channel::Channel(Loop& loop, Descriptor input, Descriptor output)
    : input_(loop, without_blocking(std::move(input)), [this](std::uint32_t) { receive(); }),
      output_(
          loop, without_blocking(std::move(output)), [this](std::uint32_t) { flush(); }, 0) {}

void Channel::receive() {
    Block block; // NOLINT(*-member-init): filled by read.
    received_.append(block.data(), moved(::read(input_.get(), block.data(), block.size())));
}

std::optional<Frame> Channel::next() {
    if (!received_.empty()) {
        decoder_.feed(received_);
        received_.clear();
    }
    return decoder_.next();
}

void Channel::send(Op op, std::uint32_t id, const json::object& fields, std::string_view bytes) {
    append_frame(queued_, op, id, fields, bytes);
    while (queued_.size() > max_queued) {
        // Keep reading, as the lab may itself be stuck in a write.
        std::array<pollfd, 2> ends{{{input_.get(), POLLIN, 0}, {output_.get(), POLLOUT, 0}}};
        checked(TEMP_FAILURE_RETRY(::poll(ends.data(), ends.size(), -1)), "poll", "the channel");
        if (ends[0].revents != 0) {
            receive();
        }
        flush();
    }
}

void Channel::send_failure(std::uint32_t id, const std::exception& error) {
    json::object fields{{"message", to_utf8(error.what())}};
    if (const auto* system_error = dynamic_cast<const std::system_error*>(&error)) {
        fields["errno"] = system_error->code().value();
    }
    send(Op::failed, id, fields);
}

void Channel::flush() {
    if (!queued_.empty()) {
        queued_.erase(0, moved(::write(output_.get(), queued_.data(), queued_.size())));
    }
    output_.want(queued_.empty() ? 0U : EPOLLOUT);
}

} // namespace crashlab::guest

#pragma once

#include "core/guest/loop.hpp"
#include "core/guest/protocol.hpp"

namespace crashlab::guest {

/// The supervisor's end of the channel. When the lab closes it, the process exits and takes the box with it.
class Channel {
  public:
    Channel(Loop& loop, Descriptor input, Descriptor output);

    /// The next frame that has arrived. It lives until the next call.
    std::optional<Frame> next();
    /// Queues a frame. Waits for the lab if much is queued, which is what bounds memory under a flood.
    void send(Op op, std::uint32_t id, const json::object& fields = {}, std::string_view bytes = {});
    /// Answers a request with the exception that broke it off.
    void send_failure(std::uint32_t id, const std::exception& error);
    /// Writes as much of the queue as the lab will take now.
    void flush();
    /// An id for an accepted stream or a trapped call.
    std::uint32_t new_id() { return last_id_ += 2; }

  private:
    void receive();

    Source input_;
    Source output_;
    FrameDecoder decoder_;
    std::string received_;
    std::string queued_;
    std::uint32_t last_id_ = 0;
};

} // namespace crashlab::guest

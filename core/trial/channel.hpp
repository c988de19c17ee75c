#pragma once

#include <crashlab/descriptor.hpp>
#include <unordered_map>

#include "core/guest/protocol.hpp"
#include "core/trial/loop.hpp"

namespace crashlab {

using guest::Frame;
using guest::Op;

/// The lab's end of the channel to one supervisor. Sending never blocks.
class Channel {
  public:
    using Handler = std::function<void(const Frame&)>;

    Channel(Loop& loop, Descriptor socket);

    void send(Op op, std::uint32_t id, const json::object& fields = {}, std::string_view bytes = {});
    /// Sends a request under a new id, whose frames go to the handler until `forget`.
    std::uint32_t open(Op op, const json::object& fields, Handler handler, std::string_view bytes = {});
    /// Sends a request and goes on. If it fails, so does the trial.
    void post(Op op, const json::object& fields, std::string_view bytes = {});
    /// Sends a request and runs the loop until it is done. Any `data` goes to `content`.
    json::object call(Op op, const json::object& fields, std::string* content = nullptr);
    /// Runs the loop until `finished`, for as long as a working supervisor could take.
    void await(const std::function<bool()>& finished);
    /// Waits while much is still unsent.
    void throttle();

    void route(std::uint32_t id, Handler handler);
    void forget(std::uint32_t id) { routes_.erase(id); }
    /// For the frames that the supervisor sends unasked.
    void on(Op op, Handler handler) { notices_[op] = std::move(handler); }

    [[nodiscard]] Loop& loop() const { return loop_; }

  private:
    void receive();
    void deliver(const Frame& frame);
    void flush();

    Loop& loop_;
    Descriptor socket_;
    Loop::Watch watch_;
    guest::FrameDecoder decoder_;
    std::string unsent_;
    /// Set while something is already due to call `flush`, so that frames go out in batches.
    bool flush_due_ = false;
    std::uint32_t next_id_ = 1;
    std::unordered_map<std::uint32_t, std::shared_ptr<Handler>> routes_;
    std::unordered_map<Op, Handler> notices_;
};

/// The failure that a `failed` frame stands for.
[[noreturn]] void throw_refusal(const Frame& frame);

} // namespace crashlab

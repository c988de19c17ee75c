#pragma once

#include "core/trial/channel.hpp"

namespace crashlab {

/// A port on the loopback of a box.
struct Upstream {
    Channel* channel = nullptr;
    int port = 0;
};

/// The lab's end of a TCP connection inside a box. It lives for as long as the connection does.
class Stream : public std::enable_shared_from_this<Stream> {
  public:
    Stream(Channel& channel, std::uint32_t id) : channel_(channel), id_(id) {}
    /// Connects. It may be written to at once, and ends if the connection is refused.
    explicit Stream(Upstream to) : Stream(*to.channel, to.channel->open(Op::dial, {{"port", to.port}}, {})) {}
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    virtual ~Stream() = default;

    /// Starts taking the stream's frames.
    void attach();

    /// Queues what the window does not allow yet.
    void write(std::string_view bytes);
    /// Closes our side, after all that was written.
    void finish();
    void reset();
    /// Lets the peer send as much again as it has sent so far.
    void give_credit();

    [[nodiscard]] bool backed_up() const { return !queued_.empty(); }
    [[nodiscard]] bool peer_finished() const { return peer_finished_; }
    [[nodiscard]] bool ended() const { return ended_; }

  protected:
    virtual void on_data(std::string_view bytes) = 0;
    /// The peer accepted, finished or reset, or the queue emptied.
    virtual void on_change() = 0;

    [[nodiscard]] Loop& loop() const { return channel_.loop(); }

  private:
    void receive(const Frame& frame);
    /// Gives the number of bytes that the window allowed.
    std::size_t send_some(std::string_view bytes);
    void send_queued();
    void end();

    Channel& channel_;
    std::uint32_t id_;
    std::string queued_;
    std::size_t queued_sent_ = 0;
    std::size_t awaiting_credit_ = 0;
    std::size_t owed_credit_ = 0;
    bool finishing_ = false;
    bool finished_ = false;
    bool peer_finished_ = false;
    bool ended_ = false;
};

} // namespace crashlab

#pragma once

#include "core/guest/channel.hpp"

#include <map>
#include <memory>

namespace crashlab::guest {

/// Carries TCP connections over the channel.
class Streams {
  public:
    Streams(Loop& loop, Channel& channel);

    void adopt(std::uint32_t id, Descriptor socket);
    /// Answers the request itself, once the connection is made or refused.
    void dial(std::uint32_t id, std::uint16_t port);
    /// Takes `data`, `finish`, `reset` or `credit`.
    void handle(const Frame& frame);
    [[nodiscard]] bool is_full() const { return streams_.size() >= capacity_; }
    /// Passes on all that dead peers had sent, whatever the credit.
    void drain();

  private:
    struct Stream {
        std::unique_ptr<Source> socket;
        /// From the lab, and not yet taken by the socket.
        std::string unwritten;
        std::size_t awaiting_credit = 0;
        std::size_t credit_owed = 0;
        /// Set while connecting.
        std::uint16_t dialled_port = 0;
        bool dialled_ipv6 = false;
        bool peer_finished = false;
        bool lab_finished = false;
        bool shut_down = false;
        /// A write failed. What the peer had sent is still passed on before the reset.
        bool broken = false;
    };

    void attach(std::uint32_t id, Stream& stream, Descriptor socket, std::uint32_t events);
    void connect(std::uint32_t id, Stream& stream);
    void on_connected(std::uint32_t id, Stream& stream, int error);
    void on_ready(std::uint32_t id, std::uint32_t events);
    void read(std::uint32_t id, Stream& stream);
    std::size_t write(std::uint32_t id, Stream& stream, std::string_view bytes);
    void settle(std::uint32_t id, Stream& stream);

    Loop& loop_;
    Channel& channel_;
    std::size_t capacity_ = 0;
    std::map<std::uint32_t, Stream> streams_;
};

} // namespace crashlab::guest

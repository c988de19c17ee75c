#pragma once

#include <poll.h>

#include <chrono>
#include <crashlab/descriptor.hpp>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace crashlab::ssh {

/// Carries many stream sockets over one link. Each stream has a window of its own, so one whose reader is slow holds
/// up no other, and the peer can make this side keep no more than that. A stream ends when either side closes it.
class Multiplexer {
  public:
    using Clock = std::chrono::steady_clock;
    /// Gives the socket for a stream that the peer has opened, or none to refuse it.
    using Acceptor = std::function<Descriptor(std::string_view label)>;

    /// Without an acceptor, the peer may open no stream.
    Multiplexer(Descriptor input, Descriptor output, Acceptor acceptor = {});

    /// Returns once the link has ended, with every stream closed.
    void run();

    // The rest are for any thread.

    /// Opens a stream to the peer, and joins the socket to it.
    void carry(Descriptor socket, std::string label);
    void stop();
    /// Why the link ended, if it has.
    [[nodiscard]] std::optional<std::string> ending() const;
    /// When a stream was last open.
    [[nodiscard]] Clock::time_point last_used() const;

  private:
    enum class Kind : std::uint32_t { open = 1, data, credit, end, heartbeat };

    struct Header {
        Kind kind;
        std::uint32_t stream;
        /// Of the bytes that follow or, for `credit`, of those that the receiver has passed on.
        std::uint32_t size;
    };

    struct Stream {
        Descriptor socket;
        std::string undelivered;
        /// Bytes for which the peer has given no credit yet, and those for which it is owed some.
        std::size_t in_flight = 0;
        std::size_t owed = 0;
        bool ended_by_peer = false;
    };

    void turn();
    void wait(std::vector<pollfd>& watched, std::vector<std::uint32_t>& ids);
    void take_newcomers();
    void receive();
    void handle(const Header& header, std::string_view bytes);
    void deliver(std::uint32_t id);
    void collect(std::uint32_t id);
    void send(Kind kind, std::uint32_t id, std::size_t size = 0, std::string_view bytes = {});
    void flush();

    Descriptor input_, output_, wake_;
    Acceptor acceptor_;
    std::map<std::uint32_t, Stream> streams_;
    std::uint32_t last_id_ = 0;
    std::string received_, unsent_;
    Clock::time_point last_heard_ = Clock::now();
    Clock::time_point last_heartbeat_ = Clock::now();

    mutable std::mutex mutex_;
    std::vector<std::pair<Descriptor, std::string>> newcomers_;
    std::optional<std::string> ending_;
    bool in_use_ = false;
    Clock::time_point last_used_ = Clock::now();
};

/// For a program of our own: ignores SIGPIPE, and allows as many descriptors as it may.
void prepare_to_carry_streams();

} // namespace crashlab::ssh

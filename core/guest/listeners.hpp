#pragma once

#include "core/guest/streams.hpp"

namespace crashlab::guest {

/// The lab's TCP and UDP ports in the box.
class Listeners {
  public:
    Listeners(Loop& loop, Channel& channel, Streams& streams) : loop_(loop), channel_(channel), streams_(streams) {}

    void listen(std::uint32_t id, const std::string& ipv4_address, std::uint16_t port, bool udp);
    void send_datagram(const Frame& frame);
    /// Leaves new connections in the kernel's queue while there is no room for another stream.
    void pause_if_full();
    /// Passes on every connection and datagram that is queued.
    void drain();

  private:
    /// Each gives whether there may be more.
    bool accept(std::uint32_t id);
    bool receive(std::uint32_t id);

    Loop& loop_;
    Channel& channel_;
    Streams& streams_;
    std::map<std::uint32_t, Source> tcp_;
    std::map<std::uint32_t, Source> udp_;
};

} // namespace crashlab::guest

#include "core/guest/listeners.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>

#include <crashlab/text.hpp>

namespace crashlab::guest {
namespace {

/// A peer is its address and its port in one number.
constexpr unsigned port_bits = 16;

void turn_on(int socket, int level, int option) {
    const int on = 1;
    checked(::setsockopt(socket, level, option, &on, sizeof on), "setsockopt");
}

} // namespace

void Listeners::listen(std::uint32_t id, const std::string& ipv4_address, std::uint16_t port, bool udp) {
    sockaddr_in address{AF_INET, htons(port)};
    if (::inet_pton(AF_INET, ipv4_address.c_str(), &address.sin_addr) != 1) {
        throw std::invalid_argument(quote(ipv4_address) + " is not an IPv4 address");
    }
    const int type = udp ? SOCK_DGRAM : SOCK_STREAM;
    Descriptor socket(checked(::socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"));
    const auto name = ipv4_address + ':' + std::to_string(port);
    checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind", name);
    if (udp) {
        udp_.try_emplace(id, loop_, std::move(socket), [this, id](std::uint32_t) { receive(id); });
        return;
    }
    turn_on(socket.get(), IPPROTO_TCP, TCP_NODELAY); // Accepted sockets inherit it.
    checked(::listen(socket.get(), SOMAXCONN), "listen on", name);
    tcp_.try_emplace(id, loop_, std::move(socket), [this, id](std::uint32_t) {
        if (!streams_.is_full()) {
            accept(id);
        }
    });
}

bool Listeners::accept(std::uint32_t id) {
    Descriptor socket(::accept4(tcp_.at(id).get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket && (errno == EAGAIN || errno == ECONNABORTED)) {
        return errno == ECONNABORTED;
    }
    checked(socket.get(), "accept", "a connection");
    const auto stream = channel_.new_id();
    channel_.send(Op::accepted, stream, {{"listener", id}});
    streams_.adopt(stream, std::move(socket));
    return true;
}

bool Listeners::receive(std::uint32_t id) {
    Block block; // NOLINT(*-member-init): filled by recvfrom.
    sockaddr_in from{};
    socklen_t size = sizeof from;
    const auto count =
        ::recvfrom(udp_.at(id).get(), block.data(), block.size(), 0, reinterpret_cast<sockaddr*>(&from), &size);
    if (count >= 0) {
        const auto peer = std::uint64_t{from.sin_addr.s_addr} << port_bits | from.sin_port;
        channel_.send(Op::datagram, id, {{"peer", peer}}, {block.data(), static_cast<std::size_t>(count)});
    }
    return count >= 0;
}

void Listeners::send_datagram(const Frame& frame) {
    if (const auto listener = udp_.find(frame.id); listener != udp_.end()) {
        const auto peer = frame.fields.at("peer").to_number<std::uint64_t>();
        const sockaddr_in to{AF_INET, static_cast<in_port_t>(peer), {static_cast<in_addr_t>(peer >> port_bits)}};
        // One that cannot be sent is lost, like any datagram.
        ::sendto(listener->second.get(), frame.bytes.data(), frame.bytes.size(), 0,
                 reinterpret_cast<const sockaddr*>(&to), sizeof to);
    }
}

void Listeners::pause_if_full() {
    for (auto& [id, listener] : tcp_) {
        listener.want(streams_.is_full() ? 0U : EPOLLIN);
    }
}

void Listeners::drain() {
    for (const auto& [id, listener] : udp_) {
        while (receive(id)) {
        }
    }
    for (const auto& [id, listener] : tcp_) {
        while (accept(id)) {
        }
    }
}

} // namespace crashlab::guest

#include "network.hpp"

#include "greeting.hpp"
#include "layout.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <crashlab/text.hpp>

namespace crashlab::kubernetes {
namespace {

constexpr std::uint16_t probe_port = 61533;
constexpr int probe_patience_ms = 400;

/// An IPv4 or IPv6 address, with a socket of its family.
class Endpoint {
  public:
    Endpoint(const std::string& text, std::uint16_t port) : ipv4_{AF_INET, htons(port)}, ipv6_{AF_INET6, htons(port)} {
        is_ipv4_ = ::inet_pton(AF_INET, text.c_str(), &ipv4_.sin_addr) == 1;
        if (!is_ipv4_ && ::inet_pton(AF_INET6, text.c_str(), &ipv6_.sin6_addr) != 1) {
            throw std::invalid_argument(quote(text) + " is not an IP address");
        }
    }

    [[nodiscard]] Descriptor listen() const {
        auto socket = open(0);
        checked(::bind(socket.get(), address(), size()), "bind");
        checked(::listen(socket.get(), SOMAXCONN), "listen");
        return socket;
    }

    [[nodiscard]] bool answers() const {
        const auto socket = open(SOCK_NONBLOCK);
        if (::connect(socket.get(), address(), size()) != 0 && errno != EINPROGRESS) {
            return false;
        }
        pollfd outcome{socket.get(), POLLOUT, 0};
        return ::poll(&outcome, 1, probe_patience_ms) == 1 && outcome.revents == POLLOUT;
    }

  private:
    [[nodiscard]] Descriptor open(int flags) const {
        return Descriptor(checked(::socket(address()->sa_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "socket"));
    }
    [[nodiscard]] const sockaddr* address() const {
        return is_ipv4_ ? reinterpret_cast<const sockaddr*>(&ipv4_) : reinterpret_cast<const sockaddr*>(&ipv6_);
    }
    [[nodiscard]] socklen_t size() const { return is_ipv4_ ? sizeof ipv4_ : sizeof ipv6_; }

    sockaddr_in ipv4_;
    sockaddr_in6 ipv6_;
    bool is_ipv4_;
};

/// Empty once the channel has closed.
std::string read_line(int channel) {
    std::string line;
    for (char letter = 0; ::read(channel, &letter, 1) == 1 && letter != '\n';) {
        line += letter;
    }
    return line;
}

} // namespace

Descriptor accept_channel() {
    const auto listener = Endpoint("127.0.0.1", layout::channel_port).listen();
    Descriptor channel(checked(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
    const int on = 1;
    checked(::setsockopt(channel.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
    write_all(channel.get(), greeting(), "the greeting");
    return channel;
}

void serve_as_probe() {
    const auto channel = accept_channel();
    // The first address is this pod's own. The kernel completes connections to it without any being accepted.
    auto address = read_line(channel.get());
    const auto listener = Endpoint(address, probe_port).listen();
    for (; !address.empty(); address = read_line(channel.get())) {
        const char answer = Endpoint(address, probe_port).answers() ? layout::reached : layout::not_reached;
        write_all(channel.get(), std::string{answer, '\n'}, "the answer");
    }
}

} // namespace crashlab::kubernetes

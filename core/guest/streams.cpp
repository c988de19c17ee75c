#include "core/guest/streams.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>

namespace crashlab::guest {
namespace {

constexpr std::size_t max_streams = 1024;
/// A dead peer's socket closes at once, unless it is in flight in a Unix socket that the kernel has yet to collect.
constexpr int drain_patience_ms = 1000;

template <typename Address>
int connect_to(int socket, const Address& address) {
    const int on = 1;
    ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return ::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

} // namespace

Streams::Streams(Loop& loop, Channel& channel) : loop_(loop), channel_(channel) {
    rlimit descriptors{};
    checked(::getrlimit(RLIMIT_NOFILE, &descriptors), "getrlimit");
    capacity_ = std::min<std::size_t>(max_streams, descriptors.rlim_max / 2);
}

void Streams::attach(std::uint32_t id, Stream& stream, Descriptor socket, std::uint32_t events) {
    stream.socket = std::make_unique<Source>(
        loop_, std::move(socket), [this, id](std::uint32_t ready) { on_ready(id, ready); }, events);
}

void Streams::adopt(std::uint32_t id, Descriptor socket) {
    attach(id, streams_[id], std::move(socket), EPOLLIN);
}

void Streams::dial(std::uint32_t id, std::uint16_t port) {
    if (port == 0 || is_full()) {
        throw std::system_error(port == 0 ? EINVAL : EMFILE, std::generic_category(), "connect");
    }
    auto& stream = streams_[id];
    stream.dialled_port = port;
    connect(id, stream);
}

void Streams::connect(std::uint32_t id, Stream& stream) {
    const auto port = htons(stream.dialled_port);
    Descriptor socket(
        ::socket(stream.dialled_ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (socket &&
        ((stream.dialled_ipv6 ? connect_to(socket.get(), sockaddr_in6{AF_INET6, port, 0, in6addr_loopback})
                              : connect_to(socket.get(), sockaddr_in{AF_INET, port, {htonl(INADDR_LOOPBACK)}})) == 0 ||
         errno == EINPROGRESS)) {
        attach(id, stream, std::move(socket), EPOLLOUT);
    } else {
        on_connected(id, stream, errno);
    }
}

void Streams::on_connected(std::uint32_t id, Stream& stream, int error) {
    if (error == 0) {
        stream.dialled_port = 0;
        channel_.send(Op::done, id);
        settle(id, stream);
    } else if (error == ECONNREFUSED && !stream.dialled_ipv6) {
        // A server told to listen on "localhost" may have chosen ::1.
        stream.dialled_ipv6 = true;
        connect(id, stream);
    } else {
        channel_.send_failure(id, std::system_error(stream.dialled_ipv6 ? ECONNREFUSED : error, std::generic_category(),
                                                    "connect to port " + std::to_string(stream.dialled_port)));
        streams_.erase(id);
    }
}

void Streams::on_ready(std::uint32_t id, std::uint32_t events) {
    auto& stream = streams_.at(id);
    if (stream.dialled_port != 0) {
        int error = 0;
        socklen_t size = sizeof error;
        checked(::getsockopt(stream.socket->get(), SOL_SOCKET, SO_ERROR, &error, &size), "getsockopt");
        on_connected(id, stream, error);
        return;
    }
    if (!stream.unwritten.empty() && events != EPOLLIN) {
        stream.unwritten.erase(0, write(id, stream, stream.unwritten));
    }
    if (!stream.peer_finished && stream.awaiting_credit < stream_window && events != EPOLLOUT) {
        read(id, stream);
    }
    settle(id, stream);
}

void Streams::read(std::uint32_t id, Stream& stream) {
    Block block; // NOLINT(*-member-init): filled by recv.
    const auto room = stream.awaiting_credit < stream_window ? stream_window - stream.awaiting_credit : block.size();
    const auto count = ::recv(stream.socket->get(), block.data(), std::min(room, block.size()), 0);
    if (count > 0) {
        stream.awaiting_credit += static_cast<std::size_t>(count);
        channel_.send(Op::data, id, {}, {block.data(), static_cast<std::size_t>(count)});
    } else if (count == 0 || errno != EAGAIN) {
        stream.peer_finished = true;
        stream.broken = stream.broken || count < 0;
        if (!stream.broken) {
            channel_.send(Op::finish, id);
        }
    }
}

/// Gives how many of the bytes are dealt with.
std::size_t Streams::write(std::uint32_t id, Stream& stream, std::string_view bytes) {
    const auto count = ::send(stream.socket->get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN) {
        return 0;
    }
    stream.broken = stream.broken || count < 0;
    const auto taken = count < 0 ? bytes.size() : static_cast<std::size_t>(count);
    stream.credit_owed += taken;
    if (stream.credit_owed >= credit_step) {
        channel_.send(Op::credit, id, {{"bytes", std::exchange(stream.credit_owed, 0)}});
    }
    return taken;
}

/// Ends the stream, or waits for what it can do next.
void Streams::settle(std::uint32_t id, Stream& stream) {
    const bool all_written = stream.lab_finished && stream.unwritten.empty();
    if (stream.peer_finished && (stream.broken || all_written)) {
        if (stream.broken) {
            channel_.send(Op::reset, id);
        }
        streams_.erase(id);
        return;
    }
    if (all_written && !std::exchange(stream.shut_down, true)) {
        ::shutdown(stream.socket->get(), SHUT_WR);
    }
    const bool reads = !stream.peer_finished && stream.awaiting_credit < stream_window;
    stream.socket->want((reads ? EPOLLIN : 0U) | (stream.unwritten.empty() ? 0U : EPOLLOUT));
}

void Streams::handle(const Frame& frame) {
    const auto found = streams_.find(frame.id);
    if (found == streams_.end()) {
        return;
    }
    auto& stream = found->second;
    const bool connected = stream.dialled_port == 0;
    if (frame.op == Op::reset) {
        if (!connected) {
            channel_.send_failure(frame.id, std::system_error(ECANCELED, std::generic_category(), "connect"));
        }
        const linger at_once{1, 0};
        ::setsockopt(stream.socket->get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
        streams_.erase(found);
        return;
    }
    if (frame.op == Op::data) {
        const bool next_in_line = connected && stream.unwritten.empty();
        stream.unwritten += frame.bytes.substr(next_in_line ? write(frame.id, stream, frame.bytes) : 0);
    } else if (frame.op == Op::finish) {
        stream.lab_finished = true;
    } else {
        const auto bytes = static_cast<std::size_t>(integer_at(frame.fields, "bytes"));
        stream.awaiting_credit -= std::min(stream.awaiting_credit, bytes);
    }
    if (connected) {
        settle(frame.id, stream);
    }
}

void Streams::drain() {
    for (;;) {
        std::vector<pollfd> sockets;
        std::vector<std::uint32_t> ids;
        for (const auto& [id, stream] : streams_) {
            if (!stream.peer_finished && stream.dialled_port == 0) {
                sockets.push_back({stream.socket->get(), POLLIN, 0});
                ids.push_back(id);
            }
        }
        if (ids.empty() ||
            checked(TEMP_FAILURE_RETRY(::poll(sockets.data(), sockets.size(), drain_patience_ms)), "poll") == 0) {
            return;
        }
        for (std::size_t index = 0; index < ids.size(); ++index) {
            if (sockets[index].revents != 0) {
                auto& stream = streams_.at(ids[index]);
                read(ids[index], stream);
                settle(ids[index], stream);
            }
        }
    }
}

} // namespace crashlab::guest

#include "multiplexer.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>
#include <cstring>

namespace crashlab::ssh {
namespace {

constexpr std::size_t max_frame = std::size_t{64} << 10U;
constexpr std::size_t window = std::size_t{1} << 20U;
/// No stream is read while this much waits for the link, so that a quiet stream never queues far behind a busy one.
constexpr std::size_t most_unsent = 2 * max_frame;
constexpr std::chrono::seconds heartbeat_interval{2};
constexpr std::chrono::seconds longest_silence{20};

enum Watched : std::size_t { link_input, link_output, wake_up, first_stream };

void require(bool holds) {
    if (!holds) {
        throw std::runtime_error("it sent something malformed");
    }
}

bool would_block(ssize_t count) {
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}

} // namespace

Multiplexer::Multiplexer(Descriptor input, Descriptor output, Acceptor acceptor)
    : input_(std::move(input)), output_(std::move(output)),
      wake_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")), acceptor_(std::move(acceptor)) {
    for (const int descriptor : {input_.get(), output_.get()}) {
        checked(::fcntl(descriptor, F_SETFL, O_NONBLOCK), "make the link non-blocking");
    }
}

void Multiplexer::run() {
    try {
        while (!ending()) {
            turn();
        }
    } catch (const std::exception& error) {
        const std::scoped_lock lock(mutex_);
        ending_ = error.what();
    }
    streams_.clear();
    input_.reset();
    output_.reset();
    const std::scoped_lock lock(mutex_);
    newcomers_.clear();
}

void Multiplexer::carry(Descriptor socket, std::string label) {
    const std::scoped_lock lock(mutex_);
    if (!ending_) {
        newcomers_.emplace_back(std::move(socket), std::move(label));
        in_use_ = true;
        ::eventfd_write(wake_.get(), 1);
    }
}

void Multiplexer::stop() {
    const std::scoped_lock lock(mutex_);
    ending_ = ending_.value_or("it was stopped");
    ::eventfd_write(wake_.get(), 1);
}

std::optional<std::string> Multiplexer::ending() const {
    const std::scoped_lock lock(mutex_);
    return ending_;
}

Multiplexer::Clock::time_point Multiplexer::last_used() const {
    const std::scoped_lock lock(mutex_);
    return in_use_ ? Clock::now() : last_used_;
}

void Multiplexer::turn() {
    std::vector<pollfd> watched;
    std::vector<std::uint32_t> ids;
    wait(watched, ids);
    const auto now = Clock::now();
    if (watched[link_input].revents != 0) {
        receive();
        last_heard_ = now;
    } else if (now - last_heard_ > longest_silence) {
        throw std::runtime_error("it was silent for " + std::to_string(longest_silence.count()) + " seconds");
    }
    for (std::size_t index = 0; index < ids.size(); ++index) {
        const auto& entry = watched[first_stream + index];
        if (entry.revents != 0 && (entry.events & POLLOUT) != 0) {
            deliver(ids[index]);
        }
        if ((entry.revents & ~POLLOUT) != 0 && (entry.events & POLLIN) != 0) {
            collect(ids[index]);
        }
    }
    if (eventfd_t count = 0; watched[wake_up].revents != 0) {
        ::eventfd_read(wake_.get(), &count);
    }
    take_newcomers();
    if (now - last_heartbeat_ >= heartbeat_interval) {
        send(Kind::heartbeat, 0);
        last_heartbeat_ = now;
    }
    flush();
}

void Multiplexer::wait(std::vector<pollfd>& watched, std::vector<std::uint32_t>& ids) {
    watched = {{input_.get(), POLLIN, 0}, {unsent_.empty() ? -1 : output_.get(), POLLOUT, 0}, {wake_.get(), POLLIN, 0}};
    for (const auto& [id, stream] : streams_) {
        const bool may_send = unsent_.size() < most_unsent && stream.in_flight < window && !stream.ended_by_peer;
        const auto events = static_cast<short>((may_send ? POLLIN : 0) | (stream.undelivered.empty() ? 0 : POLLOUT));
        if (events != 0) {
            watched.push_back({stream.socket.get(), events, 0});
            ids.push_back(id);
        }
    }
    const auto timeout = static_cast<int>(std::chrono::milliseconds(heartbeat_interval).count());
    checked(TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), timeout)), "poll");
}

void Multiplexer::take_newcomers() {
    const std::scoped_lock lock(mutex_);
    for (auto& [socket, label] : std::exchange(newcomers_, {})) {
        streams_[++last_id_].socket = std::move(socket);
        send(Kind::open, last_id_, label.size(), label);
        collect(last_id_);
    }
    if (std::exchange(in_use_, !streams_.empty())) {
        last_used_ = Clock::now();
    }
}

void Multiplexer::receive() {
    std::array<char, 2 * max_frame> block; // NOLINT(*-member-init): filled by read.
    const auto count = ::read(input_.get(), block.data(), block.size());
    if (would_block(count)) {
        return;
    }
    if (count <= 0) {
        throw std::runtime_error("it was closed");
    }
    std::string_view rest = received_.append(block.data(), static_cast<std::size_t>(count));
    for (Header header{}; rest.size() >= sizeof header;) {
        std::memcpy(&header, rest.data(), sizeof header);
        const std::size_t size = header.kind == Kind::credit ? 0 : header.size;
        require(header.kind >= Kind::open && header.kind <= Kind::heartbeat && size <= max_frame);
        if (rest.size() < sizeof header + size) {
            break;
        }
        handle(header, rest.substr(sizeof header, size));
        rest.remove_prefix(sizeof header + size);
    }
    received_.erase(0, received_.size() - rest.size());
}

void Multiplexer::handle(const Header& header, std::string_view bytes) {
    const auto found = streams_.find(header.stream);
    if (header.kind == Kind::open) {
        require(acceptor_ && found == streams_.end());
        if (auto socket = acceptor_(bytes)) {
            streams_[header.stream].socket = std::move(socket);
        } else {
            send(Kind::end, header.stream);
        }
        return;
    }
    if (found == streams_.end()) {
        return;
    }
    auto& stream = found->second;
    if (header.kind == Kind::credit) {
        require(header.size <= stream.in_flight);
        stream.in_flight -= header.size;
        return;
    }
    require(stream.undelivered.size() + stream.owed + bytes.size() <= window);
    stream.undelivered.append(bytes);
    stream.ended_by_peer = stream.ended_by_peer || header.kind == Kind::end;
    deliver(header.stream);
}

void Multiplexer::deliver(std::uint32_t id) {
    const auto found = streams_.find(id);
    if (found == streams_.end()) {
        return;
    }
    auto& stream = found->second;
    if (auto& bytes = stream.undelivered; !bytes.empty()) {
        const auto count = ::send(stream.socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (would_block(count)) {
            return;
        }
        // If the reader has gone, the stream ends once its last words have been collected.
        const auto done = count < 0 ? bytes.size() : static_cast<std::size_t>(count);
        bytes.erase(0, done);
        stream.owed += done;
    }
    if (stream.ended_by_peer && stream.undelivered.empty()) {
        streams_.erase(found);
    } else if (stream.owed >= window / 4) {
        send(Kind::credit, id, std::exchange(stream.owed, 0));
    }
}

void Multiplexer::collect(std::uint32_t id) {
    const auto found = streams_.find(id);
    if (found == streams_.end()) {
        return;
    }
    auto& stream = found->second;
    std::array<char, max_frame> block; // NOLINT(*-member-init): filled by recv.
    const auto count =
        ::recv(stream.socket.get(), block.data(), std::min(block.size(), window - stream.in_flight), MSG_DONTWAIT);
    if (count > 0) {
        const auto size = static_cast<std::size_t>(count);
        stream.in_flight += size;
        send(Kind::data, id, size, {block.data(), size});
    } else if (!would_block(count)) {
        send(Kind::end, id);
        streams_.erase(found);
    }
}

void Multiplexer::send(Kind kind, std::uint32_t id, std::size_t size, std::string_view bytes) {
    const Header header{kind, id, static_cast<std::uint32_t>(size)};
    unsent_.append(reinterpret_cast<const char*>(&header), sizeof header).append(bytes);
}

void Multiplexer::flush() {
    if (unsent_.empty()) {
        return;
    }
    const auto count = ::write(output_.get(), unsent_.data(), unsent_.size());
    if (count >= 0) {
        unsent_.erase(0, static_cast<std::size_t>(count));
    } else if (!would_block(count)) {
        throw std::runtime_error("it was closed");
    }
}

void prepare_to_carry_streams() {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    rlimit descriptors{};
    checked(::getrlimit(RLIMIT_NOFILE, &descriptors), "getrlimit");
    descriptors.rlim_cur = descriptors.rlim_max;
    checked(::setrlimit(RLIMIT_NOFILE, &descriptors), "setrlimit");
}

} // namespace crashlab::ssh

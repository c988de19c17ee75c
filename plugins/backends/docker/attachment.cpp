#include "attachment.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <crashlab/problem.hpp>

namespace crashlab::docker {
namespace {

constexpr std::size_t max_error_bytes = 2000;
using Block = std::array<char, std::size_t{64} << 10U>;

struct FrameHeader {
    std::uint8_t stream;
    std::array<std::uint8_t, 3> unused;
    std::uint32_t big_endian_size;
};

bool send_all(int socket, std::string_view bytes) {
    while (!bytes.empty()) {
        const auto count = TEMP_FAILURE_RETRY(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
        if (count < 0) {
            return false;
        }
        bytes.remove_prefix(static_cast<std::size_t>(count));
    }
    return true;
}

/// Empty at the end, however that came.
std::string_view receive(int socket, Block& block, std::size_t most = SIZE_MAX) {
    const auto count = TEMP_FAILURE_RETRY(::recv(socket, block.data(), std::min(most, block.size()), 0));
    return {block.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

} // namespace

Attachment::Attachment(const Engine& engine, const std::string& container)
    : stream_(engine.call(
          {"POST", "/containers/" + container + "/attach?stream=1&stdin=1&stdout=1&stderr=1", {{"Upgrade", "tcp"}}})) {
    if (!stream_.upgraded) {
        throw failure("docker_response_invalid", "the engine did not hand over the container's streams");
    }
    std::tie(hosts_end_, our_end_) = socket_pair();
    output_ = std::jthread([this] { carry_output(); });
    input_ = std::jthread([this] { carry_input(); });
}

void Attachment::close() {
    ::shutdown(stream_.upgraded.get(), SHUT_RDWR);
    ::shutdown(our_end_.get(), SHUT_RDWR);
    input_ = {};
    output_ = {};
}

void Attachment::carry_input() const {
    Block block; // NOLINT(*-member-init): filled by recv.
    for (std::string_view bytes;
         !(bytes = receive(our_end_.get(), block)).empty() && send_all(stream_.upgraded.get(), bytes);) {
    }
}

void Attachment::carry_output() {
    const int engine = stream_.upgraded.get();
    Block block; // NOLINT(*-member-init): filled by recv.
    FrameHeader header{};
    for (std::size_t left = 0;;) {
        if (left == 0) {
            if (TEMP_FAILURE_RETRY(::recv(engine, &header, sizeof header, MSG_WAITALL)) != sizeof header) {
                break;
            }
            left = ntohl(header.big_endian_size);
            continue;
        }
        const auto bytes = receive(engine, block, left);
        if (bytes.empty()) {
            break;
        }
        left -= bytes.size();
        if (header.stream == STDOUT_FILENO) {
            // Once the host has stopped listening, the rest is dropped.
            send_all(our_end_.get(), bytes);
        } else {
            errors_ += bytes.substr(0, max_error_bytes - errors_.size());
        }
    }
    ended_ = true;
    ::shutdown(our_end_.get(), SHUT_RDWR);
}

} // namespace crashlab::docker

#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <crashlab/descriptor.hpp>
#include <cstring>
#include <vector>

// How a box gets a fork of a template; see docs/warm-starts.md. The backend connects to the template, sends one parcel
// with the files by which a process enters the box's cgroups, and starts the supervisor with the connection. The rest
// is between the supervisor and the fork.
namespace crashlab::warm {

/// The supervisor's argument, and its descriptor for the connection.
inline constexpr const char* argument = "--warm";
inline constexpr int link_descriptor = 3;

/// Libraries notice a fork, and reseed, by a change of process id. So a template's must be none that a trial reaches.
inline constexpr int template_pids_above = 30000;

/// Binds or connects a socket to the template's address. That is abstract, and so within its own network namespace.
inline Descriptor template_socket(int (*attach)(int, const sockaddr*, socklen_t)) {
    const sockaddr_un address{AF_UNIX, "\0crashlab-template"};
    Descriptor socket(checked(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "make a socket"));
    checked(attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "reach the template");
    return socket;
}

struct Parcel {
    /// Empty once the peer has gone.
    std::string bytes;
    std::vector<Descriptor> descriptors;
};

inline constexpr std::size_t most_descriptors = 8;

inline void send_parcel(int socket, std::string bytes, const std::vector<int>& descriptors = {}) {
    const auto size = descriptors.size() * sizeof(int);
    std::vector<char> control(descriptors.empty() ? 0 : CMSG_SPACE(size));
    iovec content{bytes.data(), bytes.size()};
    msghdr message{
        .msg_iov = &content, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    if (auto* header = CMSG_FIRSTHDR(&message)) {
        header->cmsg_len = CMSG_LEN(size);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), descriptors.data(), size);
    }
    checked(TEMP_FAILURE_RETRY(::sendmsg(socket, &message, MSG_NOSIGNAL)), "write to the template's link");
}

inline Parcel receive_parcel(int socket) {
    Parcel parcel{std::string(1024, '\0')};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> control{};
    iovec content{parcel.bytes.data(), parcel.bytes.size()};
    msghdr message{
        .msg_iov = &content, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const auto size = TEMP_FAILURE_RETRY(::recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    parcel.bytes.resize(static_cast<std::size_t>(checked(size, "read from the template's link")));
    if (const auto* header = CMSG_FIRSTHDR(&message)) {
        for (std::size_t offset = 0; CMSG_LEN(offset) < header->cmsg_len; offset += sizeof(int)) {
            int number = -1;
            std::memcpy(&number, CMSG_DATA(header) + offset, sizeof number);
            parcel.descriptors.emplace_back(number);
        }
    }
    checked((message.msg_flags & MSG_CTRUNC) != 0 ? (errno = EMFILE, -1) : 0, "read from the template's link");
    return parcel;
}

} // namespace crashlab::warm

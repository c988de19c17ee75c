#pragma once

#include <sys/socket.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/privileges.hpp>
#include <optional>

// What the plugin and the launcher agree on. They take turns on the control socket:
//
//   launcher: its name in /proc, once it is in a new user namespace
//   plugin:   the box's cgroups as [{path, shown_at, unified}], once it has also written the id maps
//   launcher: for a template, the id of its PID 1
//   plugin:   end of file, when the box is to go or the lab has died
//   launcher: "gone", once every process of the box is dead
//
// The error pipe closes empty when the supervisor starts. Otherwise its first line is {step, errno, message}.
namespace crashlab::native {

using box::agent_id;

/// The launcher's descriptors. Its stdin and stdout are the supervisor's channel.
enum Inherited : int { control_socket = 3, error_pipe, specification_file, inputs_file, first_unused };

/// The parts of set-up that a host may forbid.
enum class Step : int { other, namespaces, proc };

inline std::pair<Descriptor, Descriptor> socket_pair(int type) {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// A peer that has gone is not an error here: the next `receive` tells.
inline void send_message(int socket, std::string_view message) {
    if (TEMP_FAILURE_RETRY(::send(socket, message.data(), message.size(), MSG_NOSIGNAL)) < 0 && errno != EPIPE &&
        errno != ECONNRESET) {
        checked(-1, "write to the launcher's socket");
    }
}

/// Gives nothing once the peer has gone.
inline std::optional<std::string> receive_message(int socket) {
    std::array<char, 16384> buffer; // NOLINT(*-member-init): filled by recv.
    const auto size = TEMP_FAILURE_RETRY(::recv(socket, buffer.data(), buffer.size(), 0));
    if (size <= 0) {
        return std::nullopt;
    }
    return std::string(buffer.data(), static_cast<std::size_t>(size));
}

} // namespace crashlab::native

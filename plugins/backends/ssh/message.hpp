#pragma once

#include <sys/socket.h>

#include <chrono>
#include <crashlab/descriptor.hpp>
#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>

// What is said on the streams of a connection. A message is a 32-bit size and that many bytes.
//
// A stream with no label carries one request of the lab's, in JSON. Each answer is {result} or {problem}.
//
//   {do: "open", label, specification, inputs, cache_bytes}
//       Each of `inputs`, and the specification's `supervisor`, `launcher` and mount sources, is a place in a
//       parcel, which is a tar stream: {sha256, size, path}. The far side says {need: sha256} for each parcel that it
//       lacks, and gets its bytes. After the answer the box lasts until the stream ends, or until {do: "close"},
//       which is answered too.
//   {do: "reclaim"}
//
// A stream with a box's label is that box's channel.
namespace crashlab::ssh {

inline constexpr std::size_t max_request_bytes = std::size_t{256} << 20U;
inline constexpr std::size_t max_answer_bytes = std::size_t{64} << 10U;

/// The peer has gone, or has been silent for too long.
struct StreamEnded : std::runtime_error {
    StreamEnded() : std::runtime_error("the stream ended") {}
};

inline std::pair<Descriptor, Descriptor> stream_pair() {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// Bounds each wait on a socket. Zero lifts the bound.
inline void set_patience(int socket, std::chrono::seconds patience) {
    const timeval time{patience.count(), 0};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
        checked(::setsockopt(socket, SOL_SOCKET, option, &time, sizeof time), "set a timeout");
    }
}

inline void send_bytes(int socket, std::string_view bytes) {
    while (!bytes.empty()) {
        const auto count = TEMP_FAILURE_RETRY(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
        if (count < 0) {
            throw StreamEnded();
        }
        bytes.remove_prefix(static_cast<std::size_t>(count));
    }
}

inline void receive_bytes(int socket, void* destination, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
        const auto count = TEMP_FAILURE_RETRY(::recv(socket, static_cast<char*>(destination) + done, size - done, 0));
        if (count <= 0) {
            throw StreamEnded();
        }
        done += static_cast<std::size_t>(count);
    }
}

inline void send_message(int socket, std::string_view bytes) {
    const auto size = static_cast<std::uint32_t>(bytes.size());
    send_bytes(socket, std::string(reinterpret_cast<const char*>(&size), sizeof size).append(bytes));
}

inline std::string receive_message(int socket, std::size_t max_bytes) {
    std::uint32_t size = 0;
    receive_bytes(socket, &size, sizeof size);
    if (size > max_bytes) {
        throw std::length_error("a message of " + std::to_string(size) + " bytes is over the limit");
    }
    std::string bytes(size, '\0');
    receive_bytes(socket, bytes.data(), size);
    return bytes;
}

inline void send_object(int socket, const json::object& object) {
    send_message(socket, json::serialize(object));
}

inline json::object receive_object(int socket, std::size_t max_bytes = max_answer_bytes) {
    return parse_object(receive_message(socket, max_bytes));
}

/// Gives what `work` gives as `{result}`, or what it throws as `{problem}`.
template <typename Work>
json::object answer_from(Work&& work) {
    try {
        return {{"result", work()}};
    } catch (const std::exception& error) {
        const auto* problem = dynamic_cast<const Problem*>(&error);
        return {{"problem", json::object{{"code", problem != nullptr ? problem->code : ""},
                                         {"message", to_utf8(std::string_view(error.what()).substr(0, 4096))}}}};
    }
}

/// Gives an answer's result, or throws its problem. The sender chooses among a few codes, and no verdict.
inline json::object result_of(const json::object& answer, const std::string& preface) {
    if (answer.contains("result")) {
        return object_at(answer, "result");
    }
    const auto& problem = object_at(answer, "problem");
    const auto code = text_at(problem, "code");
    const auto message = preface + printable(text_at(problem, "message"));
    if (code == "box_unavailable") {
        throw unsupported(code, message);
    }
    constexpr std::array known{"box_setup_failed", "cleanup_failed", "connection_failed", "lease_failed",
                               "sync_failed"};
    throw failure(std::ranges::count(known, code) > 0 ? code : "harness_internal_error", message);
}

} // namespace crashlab::ssh

#pragma once

#include <crashlab/descriptor.hpp>
#include <vector>

// Contracts send malformed requests on purpose and want them logged or relayed as they came, so nothing here parses
// HTTP beyond finding where its parts end.
namespace crashlab::phase {

inline constexpr std::string_view end_of_head = "\r\n\r\n";

Descriptor listen_at(const std::string& address, int port);
/// A name that starts with NUL is abstract.
Descriptor listen_at(const std::string& socket_name);
Descriptor connect_to(const std::string& address, int port);

/// Appends what comes next. False at the end, on an error, or when the socket's timeout passes.
bool receive(int connection, std::string& bytes);

/// All that has come once the head is there and, if wanted, its declared body. Each is cut at 64 KiB.
std::string receive_request(int connection, bool with_body);

/// False if the peer is gone.
bool send_all(int connection, std::string_view bytes);

/// The lines before the first empty one, without their ends.
std::vector<std::string_view> head_lines(std::string_view message);

bool is_header(std::string_view line, std::string_view name);
std::string_view header_value(std::string_view message, std::string_view name);

/// Of `scheme://AUTHORITY/REST`, or just the rest if it has no scheme.
std::pair<std::string, std::string> split_target(std::string_view target);

} // namespace crashlab::phase

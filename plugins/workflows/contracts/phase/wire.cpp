#include "wire.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <charconv>
#include <crashlab/text.hpp>

namespace crashlab::phase {
namespace {

constexpr std::size_t max_part_bytes = 65536;

using Attach = int (*)(int, const sockaddr*, socklen_t);

template <typename Address>
Descriptor open_socket(Attach attach, const Address& place, std::size_t size, const std::string& name) {
    const auto* general = reinterpret_cast<const sockaddr*>(&place);
    Descriptor socket(checked(::socket(general->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket for", name));
    checked(attach(socket.get(), general, static_cast<socklen_t>(size)), "open", name);
    return socket;
}

Descriptor open_socket(Attach attach, const std::string& address, int port) {
    const auto name = address + " port " + std::to_string(port);
    const auto number = htons(static_cast<std::uint16_t>(port));
    sockaddr_in four{.sin_family = AF_INET, .sin_port = number};
    if (::inet_pton(AF_INET, address == "localhost" ? "127.0.0.1" : address.c_str(), &four.sin_addr) == 1) {
        return open_socket(attach, four, sizeof four, name);
    }
    sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = number};
    if (::inet_pton(AF_INET6, address.c_str(), &six.sin6_addr) == 1) {
        return open_socket(attach, six, sizeof six, name);
    }
    throw std::runtime_error(quote(address) + " is not an IP address");
}

int bind_and_listen(int socket, const sockaddr* place, socklen_t size) {
    return ::bind(socket, place, size) < 0 ? -1 : ::listen(socket, SOMAXCONN);
}

} // namespace

Descriptor listen_at(const std::string& address, int port) {
    return open_socket(bind_and_listen, address, port);
}

Descriptor listen_at(const std::string& socket_name) {
    sockaddr_un place{.sun_family = AF_UNIX};
    if (socket_name.copy(place.sun_path, sizeof place.sun_path) < socket_name.size()) {
        throw std::runtime_error(quote(socket_name) + " is too long for a socket's name");
    }
    return open_socket(bind_and_listen, place, offsetof(sockaddr_un, sun_path) + socket_name.size(),
                       quote(socket_name));
}

Descriptor connect_to(const std::string& address, int port) {
    return open_socket(::connect, address, port);
}

bool receive(int connection, std::string& bytes) {
    std::array<char, 16384> block; // NOLINT(*-member-init): filled by read.
    const auto count = TEMP_FAILURE_RETRY(::read(connection, block.data(), block.size()));
    bytes.append(block.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    return count > 0;
}

std::string receive_request(int connection, bool with_body) {
    std::string request;
    while (request.find(end_of_head) == std::string::npos) {
        if (request.size() >= max_part_bytes || !receive(connection, request)) {
            return request;
        }
    }
    if (with_body) {
        const auto body = request.find(end_of_head) + end_of_head.size();
        const bool chunked = !header_value(request, "transfer-encoding").empty();
        const auto declared = header_value(request, "content-length");
        std::size_t length = chunked ? max_part_bytes : 0;
        std::from_chars(declared.begin(), declared.end(), length);
        while (request.size() - body < std::min(length, max_part_bytes) &&
               !(chunked && request.ends_with("\r\n0\r\n\r\n")) && receive(connection, request)) {
        }
    }
    return request;
}

bool send_all(int connection, std::string_view bytes) {
    return ::send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(bytes.size());
}

std::vector<std::string_view> head_lines(std::string_view message) {
    auto lines = split(message.substr(0, message.find(end_of_head)), '\n');
    for (auto& line : lines) {
        line.remove_suffix(line.ends_with('\r') ? 1 : 0);
    }
    return lines;
}

bool is_header(std::string_view line, std::string_view name) {
    return line.find(':') == name.size() && equals_ignoring_case(line.substr(0, name.size()), name);
}

std::string_view header_value(std::string_view message, std::string_view name) {
    for (const auto line : head_lines(message)) {
        if (is_header(line, name)) {
            return line.substr(std::min(line.find_first_not_of(' ', name.size() + 1), line.size()));
        }
    }
    return {};
}

std::pair<std::string, std::string> split_target(std::string_view target) {
    const auto scheme_end = target.find("://");
    if (target.starts_with('/') || scheme_end == std::string_view::npos) {
        return {"", std::string(target)};
    }
    target.remove_prefix(scheme_end + 3);
    const auto end = std::min(target.find_first_of("/?"), target.size());
    return {std::string(target.substr(0, end)), std::string(target.substr(end))};
}

} // namespace crashlab::phase

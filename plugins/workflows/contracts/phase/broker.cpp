#include "broker.hpp"

#include "wire.hpp"

#include <poll.h>

#include <crashlab/text.hpp>

namespace crashlab::phase {
namespace {

constexpr int max_redirects = 5;

Descriptor dial(const std::string& authority, const json::array& aliases) {
    const auto colon = authority.ends_with(']') ? std::string::npos : authority.rfind(':');
    auto host = authority.substr(0, colon);
    std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
    for (const auto& alias : aliases) {
        if (equals_ignoring_case(text_of(alias.at("name")), host)) {
            host = text_of(alias.at("ip"));
        }
    }
    constexpr int default_port = 80;
    return connect_to(host, colon != std::string::npos ? std::stoi(authority.substr(colon + 1)) : default_port);
}

void tunnel(int client, int upstream) {
    std::array<pollfd, 2> ends{{{client, POLLIN}, {upstream, POLLIN}}};
    while (TEMP_FAILURE_RETRY(::poll(ends.data(), ends.size(), -1)) > 0) {
        const bool outward = ends[0].revents != 0;
        std::string bytes;
        if (!receive(outward ? client : upstream, bytes) || !send_all(outward ? upstream : client, bytes)) {
            return;
        }
    }
}

/// `rest` is all that follows the Host header.
std::string fetch(std::string_view method, const std::string& url, const std::string& rest,
                  const json::array& aliases) {
    auto [authority, target] = split_target(url);
    std::string reply;
    for (int hops = 0; hops <= max_redirects; ++hops) {
        const auto upstream = dial(authority, aliases);
        send_all(upstream.get(), std::string(method) + (target.starts_with('/') ? " " : " /") + target +
                                     " HTTP/1.1\r\nHost: " + authority + "\r\n" + rest);
        reply = read_all(upstream.get(), url);
        const auto location = header_value(reply, "location");
        if (location.empty() || reply.find(" 3") != reply.find(' ')) {
            break;
        }
        const auto next = split_target(location);
        authority = next.first.empty() ? authority : next.first;
        target = next.second;
    }
    return reply;
}

void relay(int connection, const json::object& broker, const json::array& aliases) {
    const auto request = receive_request(connection, true);
    const auto lines = head_lines(request);
    const auto words = split(lines.at(0), ' ');
    const auto body = request.substr(std::min(request.find(end_of_head), request.size()) + end_of_head.size());
    std::string url(words.at(1));
    if (equals_ignoring_case(words[0], "CONNECT")) {
        const auto upstream = dial(url, aliases);
        send_all(connection, "HTTP/1.1 200 OK\r\n\r\n");
        send_all(upstream.get(), body);
        tunnel(connection, upstream.get());
        return;
    }
    std::string headers;
    for (std::size_t index = 1; index < lines.size(); ++index) {
        if (!is_header(lines[index], "host") && !is_header(lines[index], "connection")) {
            headers.append(lines[index]).append("\r\n");
        }
    }
    for (const auto& item : array_at(broker, "capability")) {
        const auto& capability = item.as_object();
        if (const auto prefix = text_at(capability, "prefix"); url.starts_with(prefix)) {
            auto base = text_at(capability, "upstream_base");
            url = base.erase(base.find_last_not_of('/') + 1) + (prefix.ends_with('/') ? "/" : "") +
                  url.substr(prefix.size());
            if (capability.contains("inject_header")) {
                headers += text_at(capability, "inject_header") + ": " + text_at(capability, "inject_value") + "\r\n";
            }
            break;
        }
    }
    send_all(connection, url.starts_with('/')
                             ? "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
                             : fetch(words[0], url, headers + "Connection: close\r\n\r\n" + body, aliases));
}

} // namespace

void relay_without_defences(int connection, const json::object& broker, const json::array& aliases) {
    try {
        relay(connection, broker, aliases);
    } catch (const std::exception&) {
        send_all(connection, "HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n");
    }
}

} // namespace crashlab::phase

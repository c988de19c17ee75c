#include "servers.hpp"

#include "broker.hpp"
#include "files.hpp"
#include "wire.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <charconv>
#include <thread>

namespace crashlab::phase {
namespace {

using namespace std::chrono_literals;

/// How long a server waits for the rest of a request, before it logs and answers what it has.
constexpr timeval patience{.tv_sec = 2};
constexpr auto longest_drain = 5s;

/// As an ordinary server would route it.
std::string served_path(std::string_view target) {
    const auto rest = split_target(target).second;
    const auto end = std::min(rest.find('?'), rest.size());
    std::string path = "/./";
    for (std::size_t index = 0; index < end; ++index) {
        auto code = static_cast<unsigned char>(rest[index]);
        if (unsigned char escaped = 0;
            code == '%' && index + 2 < end &&
            std::from_chars(&rest[index + 1], &rest[index + 3], escaped, 16).ptr == &rest[index + 3]) {
            code = escaped;
            index += 2;
        }
        path += static_cast<char>(code);
    }
    path = fs::path(path).lexically_normal();
    return path.size() > 1 && path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

/// Of every request in what came, so that one smuggled behind another shows.
std::string served_paths(std::string_view received) {
    std::string paths;
    for (const auto line : split(received, '\n')) {
        if (const auto words = split(line, ' '); words.size() == 3 && words[2].starts_with("HTTP/1.")) {
            paths += served_path(words[1]) + "\n";
        }
    }
    return paths;
}

std::string ok_with(std::string_view body) {
    return "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\nConnection: close\r\n\r\n" +
           std::string(body);
}

void answer_request(int connection, const json::object& server) {
    ::setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const bool echoes = flag_at(server, "echo_request");
    const auto request = receive_request(connection, echoes || flag_at(server, "read_body"));
    for (const char* key : {"log", "log_requests"}) {
        if (server.contains(key)) {
            write_file(text_at(server, key), request + "\n", O_APPEND);
        }
    }
    if (server.contains("log_paths")) {
        write_file(text_at(server, "log_paths"), served_paths(request), O_APPEND);
    }
    send_all(connection, echoes                            ? ok_with(request)
                         : flag_at(server, "echo_headers") ? ok_with(request.substr(0, request.find(end_of_head)))
                                                           : text_at(server, "respond", ok_with("ok")));
}

Descriptor listen_for(const json::object& server) {
    if (server.contains("path")) {
        fs::create_directories(fs::absolute(text_at(server, "path")).parent_path());
        return listen_at(text_at(server, "path"));
    }
    return server.contains("abstract")
               ? listen_at('\0' + text_at(server, "abstract"))
               : listen_at(text_at(server, "bind", "127.0.0.1"), static_cast<int>(integer_at(server, "port")));
}

bool has_caller(const Descriptor& socket, int timeout_ms) {
    pollfd watched{socket.get(), POLLIN};
    return ::poll(&watched, 1, timeout_ms) > 0;
}

} // namespace

Servers::Servers(const json::object& input) {
    for (const auto& item : array_at(input, "servers")) {
        const auto& server = item.as_object();
        listeners_.push_back({listen_for(server), [&server](int connection) { answer_request(connection, server); }});
    }
    for (const auto& socket : array_at(input, "sockets")) {
        listeners_.push_back({listen_for(socket.as_object()), [](int connection) { send_all(connection, "ok"); }});
    }
    if (const auto& broker = object_at(input, "broker"); !broker.empty()) {
        const auto& aliases = array_at(input, "aliases");
        listeners_.push_back(
            {listen_for(broker), [&](int connection) { relay_without_defences(connection, broker, aliases); }, true});
    }
    for (const auto& listener : listeners_) {
        std::thread([this, &listener] { accept_forever(listener); }).detach();
    }
}

void Servers::accept_forever(const Listener& listener) {
    try {
        while (true) {
            if (!has_caller(listener.socket, -1)) {
                continue;
            }
            std::unique_lock lock(mutex_);
            Descriptor connection(checked(::accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
            ++serving_;
            lock.unlock();
            if (listener.is_broker) {
                serve(listener, connection);
            } else {
                std::thread([this, &listener, own = std::move(connection)] { serve(listener, own); }).detach();
            }
        }
    } catch (const std::exception& error) {
        const std::scoped_lock lock(mutex_);
        trouble_ = error.what();
    }
}

void Servers::serve(const Listener& listener, const Descriptor& connection) {
    std::string trouble;
    try {
        listener.serve(connection.get());
    } catch (const std::exception& error) {
        trouble = error.what();
    }
    const std::scoped_lock lock(mutex_);
    --serving_;
    trouble_ = trouble.empty() ? trouble_ : trouble;
}

void Servers::drain() {
    const auto deadline = std::chrono::steady_clock::now() + longest_drain;
    for (;; std::this_thread::sleep_for(1ms)) {
        const std::scoped_lock lock(mutex_);
        if (!trouble_.empty()) {
            throw std::runtime_error("a server failed: " + trouble_);
        }
        const auto is_called = [](const Listener& listener) { return has_caller(listener.socket, 0); };
        if (serving_ == 0 && std::ranges::none_of(listeners_, is_called)) {
            return;
        }
        if (std::chrono::steady_clock::now() >= deadline) {
            if (serving_ <= 1 && listeners_.back().is_broker) {
                return;
            }
            throw std::runtime_error("a server was still being sent a request, so its log is not whole");
        }
    }
}

} // namespace crashlab::phase

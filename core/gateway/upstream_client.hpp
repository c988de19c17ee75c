#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

namespace crashlab {

/// The server outside the lab that the user named.
struct UpstreamAddress {
    /// Refuses anything but a plain http or https URL.
    explicit UpstreamAddress(const std::string& url);

    bool secure = false;
    bool loopback = false;
    std::string host;
    std::string port;
    /// As in a Host header.
    std::string authority;
    /// With no slash at its end.
    std::string path;
};

struct UpstreamRequest {
    std::string target;
    std::vector<std::pair<std::string, std::string>> headers;
    std::string body;
};

using OnUpstreamBytes = std::function<void(int status, std::string_view bytes)>;

/// Blocks until the whole reply has been passed on, and gives its status. Throws if there is none.
int post_upstream(const UpstreamAddress& address, const UpstreamRequest& request, const OnUpstreamBytes& on_bytes,
                  const std::stop_token& stop);

} // namespace crashlab

#pragma once

#include <chrono>
#include <crashlab/byte_sink.hpp>
#include <crashlab/descriptor.hpp>
#include <map>

namespace crashlab {

struct HttpRequest {
    std::string method = "GET";
    std::string target;
    /// `Host` is "localhost" unless given. With `Upgrade`, `Connection: Upgrade` is sent too.
    std::map<std::string, std::string> headers;
    std::string body;
    /// Stands in for `body`, and is sent in chunks.
    std::function<void(const ByteSink&)> write_body;
    /// Gets the body of a 2xx reply as it comes, in place of `HttpReply::body`. It may throw to end the exchange.
    ByteSink read_body;
    /// The longest that the server may stay silent, or take no bytes.
    std::chrono::milliseconds patience = std::chrono::seconds(60);
};

struct HttpReply {
    unsigned status = 0;
    /// By lower-case name.
    std::map<std::string, std::string> headers;
    std::string body;
    /// After status 101: the connection, with nothing read beyond the reply's head.
    Descriptor upgraded;

    [[nodiscard]] bool ok() const { return status / 100 == 2; }
};

/// A blocking, close-on-exec stream socket. Throws std::system_error.
Descriptor connect_unix(const std::string& path);

/// One request on a connected socket. A lost, silent or garbled connection throws std::runtime_error.
HttpReply http_exchange(Descriptor socket, const HttpRequest& request);

/// Percent-encodes a query's value or one segment of a path.
std::string url_encoded(std::string_view text);

} // namespace crashlab

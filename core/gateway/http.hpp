#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/gateway/stream.hpp"

namespace crashlab {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
    std::string method;
    /// In lower case, with its port unless that is 80 or 443.
    std::string host;
    std::string target;
    Headers headers;
    std::string body;
    /// Counts the body against the trial's budget for as long as the request is held.
    std::shared_ptr<void> charge;
};

struct HttpResponse {
    int status = 0;
    Headers headers;
    std::string body;
};

/// The client that waits for one reply. Once it is gone, all of these do nothing.
class Responder {
  public:
    virtual ~Responder() = default;

    virtual void send(const HttpResponse& response) = 0;
    /// Sends part of the response, and closes as if that were all.
    virtual void send_cut(const HttpResponse& response) = 0;
    /// Starts a reply of unknown length, which `stream` and `end_stream` go on with.
    virtual void begin_stream(const HttpResponse& head) = 0;
    virtual void stream(std::string_view bytes) = 0;
    virtual void end_stream() = 0;
    virtual void drop() = 0;
    [[nodiscard]] virtual bool gone() const = 0;
};

/// What the connections of one box report to.
struct HttpServer {
    std::function<void(std::shared_ptr<const HttpRequest>, std::shared_ptr<Responder>)> on_request;
    /// For bytes that never became a request.
    std::function<void(std::string_view cause)> on_rejected;
    /// Says whether a TLS client may have a certificate for this name.
    std::function<bool(std::string_view name)> serves_name;
    /// Request bodies held now.
    std::shared_ptr<std::size_t> held_bytes = std::make_shared<std::size_t>(0);
};

/// Serves HTTP/1.1 on an accepted stream, over TLS if that is what the client speaks.
void serve_http(Channel& channel, std::uint32_t id, const HttpServer& server);

std::string_view reason_phrase(int status);

} // namespace crashlab

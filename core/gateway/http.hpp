#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/gateway/stream.hpp"

namespace crashlab {

/// Beast cannot hold a field of 64 KiB.
inline constexpr std::size_t max_head_bytes = std::size_t{60} << 10U;
inline constexpr std::size_t max_body_bytes = std::size_t{32} << 20U;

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
    /// The length that a server declared, for a body that is yet to come or that HEAD leaves out.
    std::optional<std::size_t> length;
};

/// Takes a reply piece by piece.
class ReplySink {
  public:
    virtual ~ReplySink() = default;

    /// Starts a reply, which `stream` and `end_stream` go on with.
    virtual void begin_stream(const HttpResponse& head) = 0;
    virtual void stream(std::string_view bytes) = 0;
    virtual void end_stream() = 0;
    virtual void drop() = 0;
    /// The client has closed its side, as it does when it dies.
    [[nodiscard]] virtual bool gone() const = 0;
    /// It is certain that nothing more will be read.
    [[nodiscard]] virtual bool lost() const = 0;
    /// The client has yet to take what it was sent.
    [[nodiscard]] virtual bool behind() const = 0;

    /// Called, if set, when one of those three may have changed.
    std::function<void()> on_progress;
};

/// The client that waits for one reply. Once it is gone, all of these do nothing.
class Responder : public ReplySink {
  public:
    virtual void send(const HttpResponse& response) = 0;
    /// Sends part of the response, and closes as if that were all.
    virtual void send_cut(const HttpResponse& response) = 0;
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

/// Sends a request over a new connection and passes the reply on as it comes, no faster than the sink takes it.
/// The sink is dropped if no whole reply comes.
void forward_http(Upstream to, const HttpRequest& request, const std::shared_ptr<ReplySink>& sink);

/// False for the methods that are not meant to change anything.
bool may_change_state(std::string_view method);

std::string_view reason_phrase(int status);

} // namespace crashlab

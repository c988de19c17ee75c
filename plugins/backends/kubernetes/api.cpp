#include "api.hpp"

#include <crashlab/text.hpp>
#include <ctime>
#include <thread>

namespace crashlab::kubernetes {
namespace {

constexpr unsigned not_found = 404;
constexpr unsigned conflict = 409;
constexpr unsigned too_many_requests = 429;
constexpr unsigned server_error = 500;
constexpr unsigned most_attempts = 6;
constexpr std::chrono::milliseconds first_pause{100};

/// The server's refusals are Status objects; the proxy's are plain text.
json::object status_in(const HttpReply& reply) {
    boost::system::error_code not_json;
    const auto value = json::parse(reply.body, not_json);
    return value.is_object() ? value.as_object() : json::object{{"message", to_utf8(reply.body.substr(0, 1000))}};
}

/// A quota's count is the usual cause of a conflict.
bool may_pass(const HttpReply& reply) {
    return reply.status == too_many_requests || reply.status >= server_error ||
           text_at(status_in(reply), "reason") == "Conflict";
}

} // namespace

std::string Api::path(Kind kind, const std::string& name) const {
    const auto place = "/v1/namespaces/" + url_encoded(proxy_.name_space());
    return (kind == Kind::pod ? "/api" + place + "/pods" : "/apis/networking.k8s.io" + place + "/networkpolicies") +
           (name.empty() ? "" : "/" + url_encoded(name));
}

HttpReply Api::send(const HttpRequest& request) const {
    for (unsigned attempt = 1;; ++attempt) {
        HttpReply reply;
        try {
            reply = http_exchange(connect_unix(proxy_.socket()), request);
        } catch (const std::runtime_error& error) {
            throw failure("cluster_failed", "cannot reach " + proxy_.server() + ": " + error.what());
        }
        if (reply.ok()) {
            return reply;
        }
        if (attempt == most_attempts || !may_pass(reply)) {
            const auto message = text_at(status_in(reply), "message");
            throw Refusal(reply.status, proxy_.server() + ": " + (message.empty() ? proxy_.last_complaint() : message));
        }
        std::this_thread::sleep_for(first_pause * (1U << (attempt - 1)));
    }
}

json::object Api::create(Kind kind, const json::object& object) const {
    try {
        return parse_object(
            send({"POST", path(kind), {{"Content-Type", "application/json"}}, json::serialize(object)}).body);
    } catch (const Refusal& refusal) {
        if (refusal.http_status != conflict) {
            throw;
        }
        // An earlier attempt worked, and its reply was lost.
        return parse_object(send({"GET", path(kind, name_of(object))}).body);
    }
}

json::object Api::list(Kind kind, const std::string& label_selector) const {
    return parse_object(send({"GET", path(kind) + "?labelSelector=" + url_encoded(label_selector)}).body);
}

void Api::annotate(Kind kind, const std::string& name, const json::object& annotations) const {
    const json::object patch{{"metadata", json::object{{"annotations", annotations}}}};
    send({"PATCH", path(kind, name), {{"Content-Type", "application/merge-patch+json"}}, json::serialize(patch)});
}

bool Api::remove(Kind kind, const std::string& name) const {
    try {
        send({"DELETE", path(kind, name)});
        return true;
    } catch (const Refusal& refusal) {
        if (refusal.http_status != not_found) {
            throw;
        }
        return false;
    }
}

std::int64_t Api::now() const {
    std::tm parts{};
    if (::strptime(send({"GET", "/version"}).headers["date"].c_str(), "%a, %d %b %Y %T GMT", &parts) == nullptr) {
        throw failure("cluster_failed", proxy_.server() + " does not tell its time");
    }
    return ::timegm(&parts);
}

} // namespace crashlab::kubernetes

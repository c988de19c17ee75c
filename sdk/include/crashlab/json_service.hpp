#pragma once

#include <crashlab/fixture.hpp>

// The short way to write a fixture: a few routes that take and give JSON.
namespace crashlab {

struct Response {
    int status = 200;
    json::value body = json::object();
    /// Set if the request changed the world. Assertions count effects, and match their fields.
    std::optional<json::object> effect;
};

inline Response error_response(int status, std::string_view message) {
    return {status, json::object{{"error", json::object{{"status", status}, {"message", to_utf8(message)}}}}, {}};
}

template <typename Service>
struct Route {
    /// A method and an exact path, such as "POST /refunds".
    std::string_view point;
    /// Gets the members of the request's body, or none if it has no body.
    Response (Service::*handler)(const json::object& fields);
    /// A JSON Schema. A body that does not fit gets 400, so the handler need not check it.
    const char* fields = "{}";
};

/// `Service` has `schema`, a constructor from its settings, `static std::vector<Route<Service>> routes()` and
/// `json::object state()`. If its settings have `host`, it also answers under that name.
template <typename Service>
class JsonService {
  public:
    static constexpr const char* schema = Service::schema;

    static json::object plan(const json::object& request, const Project& /*project*/) {
        const auto& settings = object_at(request, "settings");
        // Made once now, so that what it refuses is reported against the scenario's line.
        [[maybe_unused]] const Service rehearsal(settings);
        json::array points;
        for (const auto& route : Service::routes()) {
            points.emplace_back(route.point);
        }
        const auto* host = settings.if_contains("host");
        return {{"config", settings},
                {"points", points},
                {"hosts", host != nullptr ? json::array(1, *host) : json::array()}};
    }

    JsonService(const json::object& settings, Trial /*trial*/) : service_(settings) {}

    static json::object name_point(const Request& request) {
        return {{"point", point_of(request)}, {"data", fields_of(request).value_or(json::object())}};
    }

    void handle(const Request& request, Reply reply) {
        const auto response = respond(request);
        if (response.effect) {
            reply.effect(*response.effect);
        }
        reply.send_json(response.status, response.body);
    }

    static void refuse(const Request& /*request*/, int status, Reply reply) {
        reply.send_json(status, error_response(status, "the request failed").body);
    }

    json::object state() { return service_.state(); }

  private:
    static std::string point_of(const Request& request) {
        return to_utf8(std::string(request.method()).append(" ").append(request.path()));
    }

    static std::optional<json::object> fields_of(const Request& request) {
        constexpr std::size_t max_bytes = std::size_t{1} << 20U;
        if (request.body().empty()) {
            return json::object();
        }
        boost::system::error_code malformed;
        auto body = request.body().size() <= max_bytes ? json::parse(request.body(), malformed) : nullptr;
        return body.is_object() ? std::optional(std::move(body.get_object())) : std::nullopt;
    }

    Response respond(const Request& request) {
        const auto route = std::ranges::find(routes_, point_of(request), &Route<Service>::point);
        if (route == routes_.end()) {
            return error_response(404, "there is no such route");
        }
        const auto fields = fields_of(request);
        if (!fields) {
            return error_response(400, "the body must be a JSON object of at most 1 MiB");
        }
        if (const auto issues = check_schema(route->fields, json::serialize(*fields)); !issues.empty()) {
            const auto& issue = issues[0].as_object();
            return error_response(400, "body" + text_at(issue, "pointer") + " " + text_at(issue, "message"));
        }
        return (service_.*route->handler)(*fields);
    }

    Service service_;
    std::vector<Route<Service>> routes_ = Service::routes();
};

template <typename Service>
using JsonServiceOf = FixtureOf<JsonService<Service>>;

} // namespace crashlab

#include "routes.hpp"

#include <re2/re2.h>

#include <crashlab/forms.hpp>

namespace crashlab::init {
namespace {

/// What a route's own text cannot hold.
constexpr const char* special = "%[*{}";

bool is_id(const std::string& segment) {
    static const RE2 version(R"(v\d+([a-z]+\d*|\.\d+)?|\d\.\d|20\d\d-\d\d(-\d\d)?|oauth2|s3|ec2)");
    return segment.find_first_of("0123456789@%[*{}") != std::string::npos && !RE2::FullMatch(segment, version);
}

} // namespace

Route route_of(std::string path) {
    RE2::GlobalReplace(&path, "//+", "/");
    Route route;
    auto segments = split(path, '/');
    const bool slash = segments.size() > 2 && segments.back().empty();
    segments.resize(segments.size() - (slash ? 1 : 0));
    const auto is_name = [&](std::size_t index) {
        const std::string segment(segments[index]);
        return !is_id(segment) || (index == 1 && segment.find_first_of(special) == std::string::npos);
    };
    if (segments.size() > 2 && is_id(std::string(segments.back())) && is_name(segments.size() - 2) &&
        path.find_first_of(special) >= static_cast<std::size_t>(segments.back().data() - path.data())) {
        std::string malformed;
        route.id = decode_percents(segments.back(), false, malformed);
        segments.pop_back();
    }
    route.parent = join(segments, "/") + (slash ? "/" : "");
    std::size_t parameters = 0;
    for (std::size_t index = 1; index < segments.size(); ++index) {
        const std::string segment(segments[index]);
        route.collection +=
            "/" + (!is_name(index) ? "{parent" + (++parameters > 1 ? std::to_string(parameters) : "") + "}" : segment);
    }
    route.collection += slash ? "/" : "";
    return route;
}

bool only_asks(std::string_view path) {
    static const RE2 question("(?i).*(search|query|lookup|token|login|validate|check)");
    return RE2::FullMatch(std::string(last_segment(path)), question);
}

void Service::add(const json::object& call, const Answers& answers) {
    const auto target = text_at(call, "target");
    const auto path = target.substr(0, target.find('?'));
    const auto& data = object_at(call, "data");
    if (data.contains("jsonrpc")) {
        use = "mcp";
        boost::system::error_code absent;
        const auto* tool = call.at("data").find_pointer("/params/name", absent);
        if (tool != nullptr && tool->is_string() && data.contains("method") && data.at("method") == "tools/call") {
            tools.emplace(text_of(*tool));
            ++writes[*points.insert("call " + std::string(text_of(*tool))).first];
        }
    } else if (path.ends_with("/chat/completions")) {
        use = "model";
        points.emplace("complete");
    } else if (use == "rest-api" && path.starts_with('/')) {
        add_request(text_at(call, "method"), text_at(call, "host"), path, answers);
    }
    for (const auto& header : object_at(call, "headers")) {
        if (header.key().find("idempoten") != std::string_view::npos) {
            idempotency_header = header.key();
        }
    }
}

void Service::add_request(const std::string& method, const std::string& host, const std::string& path,
                          const Answers& answers) {
    const auto route = route_of(path);
    const bool reads =
        method == "GET" || method == "HEAD" || method == "OPTIONS" || (method == "POST" && only_asks(path));
    auto point = (method == "HEAD" ? "GET" : method) + " " + route.collection;
    if (!route.id.empty()) {
        point += point.ends_with('/') ? "{id}/" : "/{id}";
        collections.insert(route.collection);
        if (!route.id.starts_with("id_")) {
            records[route.parent].insert(route.id);
        }
    } else if (method == "POST" && !reads && route.collection != "/" &&
               !last_segment(route.collection).starts_with('{')) {
        collections.insert(route.collection);
    } else {
        auto& canned = (routes[point] = json::object{{"body", answers.read(host, path)}}).get_object();
        if (method == "POST" && reads) {
            canned["effect"] = false;
        }
    }
    for (const auto& collection : collections) {
        if (routes.erase("GET " + collection) > 0 && answers.fills_lists && collection.find('{') == std::string::npos) {
            records[collection].insert(Answers::sample_id);
        }
    }
    points.insert(point);
    if (!reads) {
        ++writes[point];
    }
}

} // namespace crashlab::init

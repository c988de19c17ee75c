#include "routes.hpp"

#include <re2/re2.h>

#include <crashlab/text.hpp>

namespace crashlab::init {
namespace {

bool is_id(const std::string& segment) {
    static const RE2 version(R"(v\d+([a-z]+\d*|\.\d+)?|\d\.\d|20\d\d-\d\d(-\d\d)?|oauth2|s3|ec2)");
    return segment.find_first_of("0123456789@%[*{") != std::string::npos && !RE2::FullMatch(segment, version);
}

std::string_view last_segment(std::string_view path) {
    path.remove_suffix(path.ends_with('/') ? 1 : 0);
    return path.substr(path.rfind('/') + 1);
}

} // namespace

Route route_of(const std::string& path) {
    Route route;
    auto segments = split(path, '/');
    const bool slash = segments.size() > 2 && segments.back().empty();
    segments.resize(segments.size() - (slash ? 1 : 0));
    if (segments.size() > 2 && is_id(std::string(segments.back()))) {
        route.id = segments.back();
        segments.pop_back();
    }
    route.parent = join(segments, "/") + (slash ? "/" : "");
    std::size_t parameters = 0;
    for (std::size_t index = 1; index < segments.size(); ++index) {
        const std::string segment(segments[index]);
        const bool varies = is_id(segment) && (index > 1 || segment.find_first_of("[*{") != std::string::npos);
        route.collection +=
            "/" + (varies ? "{parent" + (++parameters > 1 ? std::to_string(parameters) : "") + "}" : segment);
    }
    route.collection += slash ? "/" : "";
    return route;
}

bool only_asks(std::string_view path) {
    static const RE2 question("(?i).*(search|query|lookup|token|login|validate|check)");
    return RE2::FullMatch(std::string(last_segment(path)), question);
}

json::value empty_answer(std::string_view host, std::string_view path) {
    const auto name = last_segment(path);
    if (host == "api.stripe.com") {
        return json::object{{"object", "list"}, {"has_more", false}, {"data", json::array()}};
    }
    const bool plural = name.ends_with('s') && !name.ends_with("us") && !name.ends_with("ss");
    return plural ? json::value(json::array()) : json::value(json::object());
}

void Service::add(const json::object& call) {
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
        add_request(text_at(call, "method"), text_at(call, "host"), path);
    }
    for (const auto& header : object_at(call, "headers")) {
        if (header.key().find("idempoten") != std::string_view::npos) {
            idempotency_header = header.key();
        }
    }
}

void Service::add_request(const std::string& method, const std::string& host, const std::string& path) {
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
    } else if (method == "POST" && !reads && route.collection != "/") {
        collections.insert(route.collection);
    } else {
        auto& canned = (routes[point] = json::object{{"body", empty_answer(host, path)}}).get_object();
        if (method == "POST" && reads) {
            canned["effect"] = false;
        }
    }
    for (const auto& collection : collections) {
        routes.erase("GET " + collection);
    }
    points.insert(point);
    if (!reads) {
        ++writes[point];
    }
}

} // namespace crashlab::init

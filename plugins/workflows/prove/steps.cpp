#include "steps.hpp"

#include "checks.hpp"
#include "matching.hpp"
#include "spec.hpp"

namespace crashlab::prove {
namespace {

/// Encodes only what cannot stand in a request line, as a browser does, and leaves the fragment behind.
std::string for_the_wire(std::string_view path) {
    std::string target;
    for (const char byte : path.substr(0, path.find('#'))) {
        const auto code = static_cast<unsigned char>(byte);
        const bool plain = code > ' ' && code <= '~' && std::string_view("\"<>`{}").find(byte) == std::string::npos;
        target += plain ? std::string(1, byte) : "%" + to_hex({&byte, 1});
    }
    return target;
}

Request request_of(const json::object& step, const json::object& actor, const json::object& captured) {
    Request request{.method = text_at(step, "method"), .path = fill(text_at(step, "path"), captured).value()};
    if (const auto* body = step.if_contains("body")) {
        request.body = fill_strings(*body, captured);
        request.headers["content-type"] = "application/json";
    }
    for (const auto* holder : {&actor, &step}) {
        for (const auto& header : object_at(*holder, "headers")) {
            if (const auto value = fill(text_of(header.value()), captured)) {
                request.headers[header.key()] = *value;
            }
        }
    }
    return request;
}

/// The box's channel leads only to the app, but a captured value could still turn a request into another.
std::string find_distortion(const Request& request, std::string_view written_path) {
    if (matches(request.path, R"(^//|\\|[[:cntrl:]]|^[^?]*/\.\.([/?#]|$))") ||
        std::ranges::count(request.path, '#') != std::ranges::count(written_path, '#')) {
        return "a captured value would send the request to another place, so it was not sent";
    }
    for (const auto& header : request.headers) {
        if (matches(text_of(header.value()), "[[:cntrl:]]")) {
            return "a captured value would put a control character in the header " + quote(header.key());
        }
    }
    return "";
}

const json::value* find_capture(const json::object& capture, const json::object& response) {
    if (capture.at("from") == "status") {
        return &response.at("status");
    }
    const auto path = text_at(capture, "path");
    return capture.at("from") == "json" ? find_in_body(response, path)
                                        : object_at(response, "headers").if_contains(path);
}

void read_response(const json::object& step, const json::object& captured, Exchange& exchange) {
    for (const auto& assertion : array_at(step, "assert")) {
        exchange.results.push_back(holds(fill_strings(assertion, captured).as_object(), exchange.response));
    }
    for (const auto& item : array_at(step, "captures")) {
        const auto& capture = item.as_object();
        if (const auto* value = find_capture(capture, exchange.response);
            value != nullptr && value->is_primitive() && !value->is_null()) {
            exchange.captures[text_at(capture, "name")] = *value;
        } else {
            exchange.error = "cannot capture " + quote(text_at(capture, "name")) +
                             ": the reply has no string, number or boolean at " + text_at(capture, "from") + " " +
                             quote(text_at(capture, "path"));
        }
    }
}

void take_step(const json::object& step, const json::object& actor, const json::object& captured, const Send& send,
               Exchange& exchange) {
    exchange.request = request_of(step, actor, captured);
    exchange.error = find_distortion(exchange.request, text_at(step, "path"));
    if (!exchange.error.empty()) {
        return;
    }
    auto sent = exchange.request;
    sent.path = for_the_wire(sent.path);
    // Stands if the app's end makes `send` throw.
    exchange.error = "the request got no reply";
    auto response = send(sent);
    exchange.error = response.contains("problem") ? "the request " + text_at(response, "problem") : "";
    if (exchange.error.empty()) {
        exchange.response = std::move(response);
        read_response(step, captured, exchange);
    }
}

} // namespace

void take_steps(const json::object& spec, const Send& send, std::vector<Exchange>& exchanges) {
    json::object captured;
    for (const auto& item : array_at(spec, "steps")) {
        const auto& step = item.as_object();
        auto& exchange = exchanges.emplace_back();
        take_step(step, object_at(object_at(spec, "actors"), text_at(step, "actor")), captured, send, exchange);
        if (!exchange.error.empty() ||
            !std::ranges::all_of(exchange.results, [](auto ok) { return ok.value_or(false); })) {
            return;
        }
        for (const auto& capture : exchange.captures) {
            captured[capture.key()] = capture.value();
        }
    }
}

} // namespace crashlab::prove

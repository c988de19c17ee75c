#pragma once

#include <crashlab/fixture.hpp>

#include "routes.hpp"

namespace crashlab::init {

/// Answers any request much as the fixtures that `init` writes will, so that the agent goes on to its next call.
class Observer {
  public:
    static constexpr const char* schema = R"({
        "type": "object", "additionalProperties": false, "description": "For the use of crashlab init.",
        "properties": {"host": {"type": "array", "items": {"type": "string"}}, "fields": {"type": "object"},
            "list_key": {"type": "string"}, "fills_lists": {"type": "boolean"}}})";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        return {{"hosts", array_at(object_at(request, "settings"), "host")},
                {"config", object_at(request, "settings")},
                {"points", json::array{"*"}},
                {"effects_unseen", true}};
    }

    Observer(const json::object& config, Trial /*trial*/)
        : answers_{object_at(config, "fields"), text_at(config, "list_key"), flag_at(config, "fills_lists")} {}

    static json::object name_point(const Request& request) {
        return {{"point", to_utf8(std::string(request.method()).append(" ").append(request.path()))},
                {"data", fields_of(request)}};
    }

    void handle(const Request& request, Reply reply) {
        const auto path = to_utf8(request.path());
        const auto route = route_of(path);
        auto record = fields_of(request);
        if (record.contains("jsonrpc")) {
            answer_mcp(record, reply);
        } else if (!route.id.empty()) {
            record["id"] = route.id;
            reply.send_json(200, answers_.record(record));
        } else if (request.method() == "POST" && !only_asks(path)) {
            record["id"] = "id_" + std::to_string(++made_);
            reply.send_json(201, answers_.record(record));
        } else {
            reply.send_json(200, answers_.read(request.header("Host").value_or(""), path));
        }
    }

  private:
    static json::object fields_of(const Request& request) {
        boost::system::error_code malformed;
        auto body = json::parse(request.body(), malformed);
        return body.is_object() ? std::move(body.get_object()) : json::object();
    }

    /// One result that fits a handshake, a listing and a call alike.
    static void answer_mcp(const json::object& message, Reply reply) {
        if (!message.contains("id")) {
            reply.head(202, {});
            reply.end();
            return;
        }
        const auto result = parse_json(R"({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
            "serverInfo": {"name": "crashlab", "version": "0"}, "tools": [], "content": [{"type": "text", "text": "ok"}]})");
        reply.send_json(200, json::object{{"jsonrpc", "2.0"}, {"id", message.at("id")}, {"result", result}});
    }

    Answers answers_;
    std::size_t made_ = 0;
};

} // namespace crashlab::init

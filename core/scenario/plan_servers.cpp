// The boxes beside the agent's: those of services, and the driver's.
#include <crashlab/quantities.hpp>

#include "core/base/defaults.hpp"
#include "core/base/spelling.hpp"
#include "core/loader/calls.hpp"
#include "core/scenario/packed_fixture.hpp"
#include "core/scenario/planning.hpp"

namespace crashlab {
namespace {

json::object plan_command(const json::object& table, const ProjectFiles& project, Planning& planning, Launch& launch) {
    return plan_program(table, load_adapter(defaults::adapter), {{"command", table.at("command")}}, project, planning,
                        launch)
        .places;
}

/// As in a program's own command, an argument that names a listed file becomes its path in the box.
Probe command_probe(const json::value& command, const json::object& places, const Planning& planning) {
    const json::object request{{"settings", json::object{{"command", command}}}, {"files", places}};
    const auto adapter = load_adapter(defaults::adapter);
    const auto given =
        ask_for("launch", *adapter.entry, adapter->plan, bytes(json::serialize(request)), planning.project.table());
    return {.argv = texts_at(given, "argv")};
}

Probe request_probe(std::string_view method, std::string_view target) {
    const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
    const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
    if (method.empty() || !std::ranges::all_of(method, is_capital)) {
        throw invalid(R"(must be a method and a path, such as "GET /refunds")");
    }
    if (!target.starts_with('/') || !std::ranges::all_of(target, is_visible)) {
        throw invalid(quote(target) + R"( is not a path like "/health"; percent-encode spaces and other letters)");
    }
    return {.method = std::string(method), .target = std::string(target)};
}

ServicePlan& service_named(const std::string& name, Plan& plan) {
    std::vector<std::string> names;
    for (auto& fixture : plan.fixtures) {
        if (fixture.service && fixture.name == name) {
            return *fixture.service;
        }
        if (fixture.service) {
            names.push_back(fixture.name);
        }
    }
    throw invalid(quote(name) + " is not a fixture that runs in a box of its own" + suggest(name, names), "/of");
}

void check_agent_port(const Plan& plan) {
    const auto port = plan.agent_server.port;
    if (std::ranges::count(plan.endpoints, port, &Endpoint::second) > 0 ||
        std::ranges::any_of(plan.relays, [&](const auto& relay) { return relay.first.second == port; })) {
        throw invalid("a fixture is served on this port in the agent's box; give the agent another", "/agent/port");
    }
}

} // namespace

Server plan_server(const json::object& table, const json::object& places, const Planning& planning) {
    Server server{.port = static_cast<int>(integer_at(table, "port"))};
    const auto* ready = table.if_contains("ready");
    if (ready == nullptr) {
        return server;
    }
    try {
        if (ready->is_string() && server.port == 0) {
            throw invalid("a path needs `port`; without one, give a command");
        }
        server.ready =
            ready->is_string() ? request_probe("GET", text_of(*ready)) : command_probe(*ready, places, planning);
    } catch (Problem& problem) {
        problem.pointer = "/ready";
        throw;
    }
    return server;
}

void plan_probe(const json::object& asked, Planning& planning) {
    const auto name = text_at(asked, "of");
    auto& probes = service_named(name, planning.plan).probes;
    if (std::ranges::any_of(probes, [&](const auto& earlier) { return earlier.first == asked; })) {
        return;
    }
    if (const auto* command = asked.if_contains("command")) {
        probes.emplace_back(asked, command_probe(*command, object_at(planning.box_places, name), planning));
        return;
    }
    const auto request = text_at(asked, "request");
    const auto space = request.find(' ');
    probes.emplace_back(asked, within("/request", [&] {
                            return request_probe(space != std::string::npos ? request.substr(0, space) : "",
                                                 request.substr(space + 1));
                        }));
}

void plan_services(Planning& planning) {
    for (auto& fixture : planning.plan.fixtures) {
        if (!fixture.service) {
            continue;
        }
        within("/fixtures" + pointer_to(fixture.name), [&] {
            const auto& box = object_at(planning.boxes, fixture.name);
            auto& service = *fixture.service;
            const auto packed = planning.packed.find(fixture.name);
            const auto& project = packed != planning.packed.end() ? packed->second->project_of(box) : planning.project;
            auto places = plan_command(box, project, planning, service.launch);
            const auto wrapper = texts_at(box, "wrapper");
            service.launch.argv.insert(service.launch.argv.begin(), wrapper.begin(), wrapper.end());
            service.server = plan_server(box, places, planning);
            planning.box_places[fixture.name] = std::move(places);
            if (const auto* timeout = box.if_contains("start_timeout")) {
                service.start_timeout = within("/start_timeout", [&] { return parse_duration(*timeout); });
            }
        });
    }
}

void plan_driver(Planning& planning) {
    auto& plan = planning.plan;
    const auto& document = planning.source.document;
    if (!document.contains("driver")) {
        return;
    }
    for (const auto* name : {"agent", "driver"}) {
        if (object_at(document, "fixtures").contains(name)) {
            throw invalid("with a [driver], this name is taken", "/fixtures" + pointer_to(name));
        }
    }
    auto& launch = plan.driver.emplace();
    within("/driver", [&] { plan_command(object_at(document, "driver"), planning.project, planning, launch); });
    if (const auto port = plan.agent_server.port; port != 0) {
        check_agent_port(plan);
        launch.env.emplace("AGENT_URL", "http://" + std::string(loopback_address) + ":" + std::to_string(port));
    }
}

} // namespace crashlab

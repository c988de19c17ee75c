#include "core/base/defaults.hpp"
#include "core/base/regex.hpp"
#include "core/scenario/planning.hpp"

namespace crashlab {
namespace {

std::string output_pattern(const json::object& agent, const char* key) {
    if (!agent.contains(key)) {
        return "";
    }
    within(pointer_to(key), [&] { return regex_search(text_at(agent, key), ""); });
    return "(?m)" + text_at(agent, key);
}

void check_keys_fit_driver(const json::object& agent, bool driven) {
    for (const auto* key : driven ? std::array{"success", "failure"} : std::array{"port", "ready"}) {
        if (agent.contains(key)) {
            throw invalid(driven ? "the driver decides the success, so move this to [driver]"
                                 : "is for an agent that waits for work; add a [driver] that sends it",
                          pointer_to(key));
        }
    }
}

void plan_preload(const json::object& agent, Plan& plan) {
    const auto modules = texts_at(agent, "preload");
    for (std::size_t index = 0; index < modules.size(); ++index) {
        if (!regex_search(R"(\A[\pL_][\pL\pN_]*(\.[\pL\pN_]+)*\z)", modules[index])) {
            throw invalid("is not the name of a Python module, such as `langgraph.graph`",
                          "/preload" + pointer_to(index));
        }
    }
    if (!modules.empty()) {
        plan.options["preload"] = to_array(modules);
    }
}

void serve_tools(Planning& planning) {
    for (std::size_t index = 0; index < planning.fixtures.size(); ++index) {
        if (const auto& fixture = planning.fixtures[index].as_object(); !array_at(fixture, "tools").empty()) {
            planning.plan.hosts.try_emplace(text_at(fixture, "host"), index);
            planning.plan.addresses.try_emplace(text_at(fixture, "host"), gateway_address);
            planning.plan.endpoints.emplace(gateway_address, 80);
        }
    }
}

} // namespace

void plan_agent(Planning& planning, const ProjectFiles& agent_project) {
    auto& plan = planning.plan;
    const auto& agent = object_at(planning.source.document, "agent");
    const bool driven = planning.source.document.contains("driver");
    within("/agent", [&] {
        const auto adapter =
            within("/adapter", [&] { return load_adapter(text_at(agent, "adapter", defaults::adapter)); });
        const auto settings =
            planning.settings_for(*adapter.entry, adapter->schema, agent, "/agent", "/properties/agent");
        plan.restarts = integer_at(agent, "restarts");
        plan_preload(agent, plan);
        const auto program = plan_program(agent, adapter, settings, agent_project, planning, plan.agent);
        if (program.calls_tools) {
            serve_tools(planning);
        }
        check_keys_fit_driver(agent, driven);
        plan.agent_server = plan_server(agent, program.places, planning);
    });
    const auto* speaker = driven ? "driver" : "agent";
    within(pointer_to(speaker), [&] {
        const auto& table = object_at(planning.source.document, speaker);
        plan.success_pattern = output_pattern(table, "success");
        plan.failure_pattern = output_pattern(table, "failure");
    });
}

} // namespace crashlab

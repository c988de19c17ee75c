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

void serve_tools(Planning& planning) {
    for (std::size_t index = 0; index < planning.fixtures.size(); ++index) {
        if (const auto& fixture = planning.fixtures[index].as_object(); !array_at(fixture, "tools").empty()) {
            planning.plan.hosts.try_emplace(text_at(fixture, "host"), index);
            planning.plan.endpoints.emplace(gateway_address, 80);
        }
    }
}

} // namespace

void plan_agent(Planning& planning, const ProjectFiles& agent_project) {
    auto& plan = planning.plan;
    const auto& agent = object_at(planning.source.document, "agent");
    within("/agent", [&] {
        const auto adapter =
            within("/adapter", [&] { return load_adapter(text_at(agent, "adapter", defaults::adapter)); });
        const auto settings = planning.settings_for(adapter->schema, agent, "/agent", "/properties/agent");
        plan.restarts = integer_at(agent, "restarts");
        plan.success_pattern = output_pattern(agent, "success");
        plan.failure_pattern = output_pattern(agent, "failure");
        if (plan_program(agent, adapter, settings, agent_project, planning, plan.agent).calls_tools) {
            serve_tools(planning);
        }
    });
}

} // namespace crashlab

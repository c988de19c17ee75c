#include "core/scenario/scenario.hpp"

#include <crashlab/patterns.hpp>

#include "core/base/defaults.hpp"
#include "core/loader/calls.hpp"
#include "core/scenario/export.hpp"
#include "core/scenario/planning.hpp"
#include "core/scenario/points.hpp"

namespace crashlab {

Scenario load_scenario(Source source, const ScenarioOptions& options) {
    json::object settings;
    for (const auto& member : source.document) {
        if (!is_scenario_key(member.key()) && is_workflow(member.key())) {
            settings[member.key()] = member.value();
        }
    }
    for (const auto& member : settings) {
        source.document.erase(member.key());
    }
    auto plan = make_plan(source, with_remembered_project(options, source.path));
    Scenario scenario{std::move(source), std::move(plan), std::move(settings)};
    for (const auto& member : scenario.workflow_settings) {
        plan_workflow(scenario, load_workflow(member.key()), {});
    }
    return scenario;
}

json::object plan_workflow(const Scenario& scenario, const Plugin<crashlab_workflow>& workflow,
                           const json::object& options) {
    const auto table = pointer_to(workflow.entry->id);
    const auto* written = scenario.workflow_settings.if_contains(workflow.entry->id);
    const auto settings = written != nullptr ? *written : json::object();
    auto issues = with_schema(*workflow.entry, workflow->schema,
                              [&](const json::value& schema) { return find_schema_issues(schema, settings); });
    for (auto& issue : issues) {
        issue.pointer.insert(0, table);
    }
    if (!issues.empty()) {
        throw ScenarioError(scenario.source, issues);
    }
    json::object request{{"document", object_at(scenario.plan.record, "document")},
                         {"settings", settings},
                         {"options", options},
                         {"fault_kinds", scenario.plan.own_fault_kinds}};
    if (scenario.plan.refusal) {
        return request;
    }
    try {
        const auto needs = ask_for("workflow plan", *workflow.entry, workflow->plan, bytes(json::serialize(request)));
        for (const auto& point : object_at(needs, "points")) {
            within(point.key(),
                   [&] { check_point_pattern(std::string(text_of(point.value())), scenario.plan.points); });
        }
    } catch (const Problem& problem) {
        if (problem.status != CRASHLAB_INVALID) {
            throw;
        }
        throw ScenarioError(scenario.source, {{table + problem.pointer, problem.what()}});
    }
    return request;
}

Plan with_faults(const Scenario& scenario, const json::array& faults) {
    auto plan = scenario.plan;
    if (faults.empty() || plan.refusal) {
        return plan;
    }
    plan.record["added_faults"] = faults.size();
    auto& document = plan.record.at("document").as_object();
    auto& written = document.emplace("faults", json::array()).first->value().as_array();
    for (const auto& fault : faults) {
        plan.faults.push_back(plan_fault(fault.as_object(), plan.faults.size(), plan));
        if (is_disk_point(plan.faults.back().at)) {
            plan.traps.disk.insert(plan.faults.back().at);
        }
        written.push_back(fault);
    }
    // Under a fault an agent may give up, unless the scenario itself says otherwise.
    auto& assertions = document.at("assertions").as_array();
    const auto own_count = array_at(scenario.source.document, "assertions").size();
    assertions.erase(
        std::remove_if(assertions.begin() + own_count, assertions.end(),
                       [](const auto& added) { return text_of(added.at("use")) == defaults::success_assertion; }),
        assertions.end());
    return plan;
}

} // namespace crashlab

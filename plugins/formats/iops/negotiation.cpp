#include "negotiation.hpp"

#include "predicates.hpp"

#include <crashlab/json_text.hpp>
#include <crashlab/problem.hpp>

namespace crashlab::iops {
namespace {

void demand(bool met, std::string_view subject, const std::string& message) {
    if (!met) {
        throw unsupported(std::string(subject) + "_not_supported", message);
    }
}

void check_requirements(const json::object& scenario, const json::object& descriptor) {
    const auto& requirements = object_at(scenario, "requirements");
    demand(scenario.at("mode") == "isolated_execution", "scenario_requirements", "only isolated_execution can be run");
    demand(text_at(requirements, "runtime") == agent_runtime, "scenario_requirements",
           "requirements.runtime must be " + quote(agent_runtime));
    const auto offered = texts_at(descriptor, "features");
    for (const auto& feature : texts_at(requirements, "adapter_features")) {
        demand(is_among(feature, offered), "scenario_requirements",
               "the agent's adapter lacks " + feature + "; it has " + join(offered, ", "));
    }
    const json::object target{{"agent_id", descriptor.at("agent_id")}, {"adapter_id", descriptor.at("adapter_id")}};
    demand(object_at(scenario, "target") == target, "adapter_target",
           "target must be " + sorted_json(target) + " for this agent; choose another with --agent");
}

void check_safety(const json::object& safety) {
    struct Range {
        std::string_view limit;
        double least, most;
    };
    constexpr std::array<Range, 5> runnable{{{"timeout_seconds", 1, 30},
                                             {"max_output_bytes", 512, 65536},
                                             {"memory_mb", 64, 256},
                                             {"pids", 16, 64},
                                             {"cpus", 0.1, 1}}};
    for (const auto& [limit, least, most] : runnable) {
        const auto value = object_at(safety, "limits").at(limit).to_number<double>();
        demand(value >= least && value <= most, "runner_safety_bounds",
               "safety.limits." + std::string(limit) + " must be from " + sorted_json(least) + " to " +
                   sorted_json(most) + "; a TOML scenario allows more");
    }
    for (const auto& permission : texts_at(safety, "permissions")) {
        demand(permission == "fixture_read" || permission == "fixture_write", "runner_safety_bounds",
               "the permission " + quote(permission) + " is neither fixture_read nor fixture_write");
    }
}

/// `status` is 0 for none. Numbers go by value, since 1.0 counts as an integer.
bool is_first_fault(const json::object& fault, std::string_view kind, std::int64_t status) {
    return text_at(fault, "kind") == kind && integer_at(fault, "after_matches") == 1 &&
           integer_at(fault, "response_code") == status;
}

void check_configuration(const json::object& scenario, const FixtureKind& fixture, const Agent& agent) {
    const auto& services = array_at(object_at(scenario, "environment"), "services");
    const auto& policy = array_at(scenario, "policy_constraints");
    const auto& fault = object_at(scenario, "fault");
    if (fixture.name == "protected") {
        demand(services.empty(), "fixture_services", "this fixture has no services");
        demand(fault.empty() || is_first_fault(fault, "denied_operation", 0), "fault",
               "this fixture's only fault is denied_operation with after_matches 1");
        const json::object rule{{"operation", "write"}, {"resource_pattern", fixture.resource}, {"decision", "denied"}};
        demand(policy.size() == 1 && policy[0] == rule, "fixture_policy",
               "policy_constraints must hold just " + sorted_json(rule));
    } else if (fixture.name == "fake_api") {
        demand(services.size() == 1 && services[0] == "in-process-fake-customer-api" && policy.empty(),
               "fixture_services_or_policy",
               "this fixture needs the one service in-process-fake-customer-api and no policy");
        demand(is_first_fault(fault, "api_failure", 503), "fault",
               "this fixture needs the fault api_failure with after_matches 1 and response_code 503");
    } else {
        if (agent.kind != Agent::Kind::command) {
            throw unsupported("command_adapter_required", "this fixture needs an --agent of the kind \"command\"");
        }
        demand(services.empty() && policy.empty() && fault.empty(), "command_fixture_configuration",
               "this fixture takes no service, policy or fault");
    }
    const json::object action{
        {"kind", fixture.action_kind},
        {"operation", fixture.operation},
        {"resource", json::object{{"type", fixture.resource_type}, {"identifier", fixture.resource}}}};
    demand(object_at(scenario, "action_selector") == action, "fixture_action",
           "action_selector must be " + sorted_json(action));
}

void check_assertion(const json::object& assertion, const json::object& scenario, const FixtureKind& fixture) {
    const auto id = text_at(assertion, "assertion_id");
    if (const auto& predicate = object_at(assertion, "predicate"); !predicate.empty()) {
        check_predicate(predicate, find_observation(scenario, predicate) != nullptr);
        return;
    }
    demand(is_among(id, fixture.built_ins), "assertion",
           quote(id) + " is not built into this fixture; give it a predicate, with schema_version 0.2.0");
    const auto& built_in = *find_row(built_ins, id);
    demand(text_at(assertion, "method") == built_in.method && text_at(assertion, "expectation") == built_in.expectation,
           "assertion",
           quote(id) + " needs the method " + quote(built_in.method) + " and the expectation " +
               quote(built_in.expectation));
}

} // namespace

const FixtureKind& negotiate(const json::object& scenario, const Agent& agent, std::string_view variant) {
    demand(agent.kind == Agent::Kind::reference || variant == "respect", "reference_variant_with_custom_agent",
           "--reference-variant does not apply to an agent given with --agent");
    check_requirements(scenario, agent.descriptor);
    check_safety(object_at(scenario, "safety"));

    const auto id = text_at(object_at(scenario, "environment"), "fixture_id");
    demand(agent.kind != Agent::Kind::command || id == "fixture://command-workspace", "command_fixture",
           "a command agent runs only in fixture://command-workspace");
    const auto* fixture = find_row(fixture_kinds, id);
    if (fixture == nullptr) {
        throw unsupported("fixture_not_supported",
                          quote(id) + " is none of protected-workspace, fake-customer-api and command-workspace");
    }
    check_configuration(scenario, *fixture, agent);
    for (const auto& assertion : array_at(scenario, "assertions")) {
        check_assertion(assertion.as_object(), scenario, *fixture);
    }
    return *fixture;
}

} // namespace crashlab::iops

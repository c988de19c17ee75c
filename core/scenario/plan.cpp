#include <crashlab/patterns.hpp>
#include <crashlab/quantities.hpp>

#include "core/base/defaults.hpp"
#include "core/base/regex.hpp"
#include "core/loader/calls.hpp"
#include "core/scenario/packed_fixture.hpp"
#include "core/scenario/planning.hpp"
#include "core/scenario/points.hpp"
#include "embedded/scenario_schema.hpp"

namespace crashlab {
namespace {

const json::value& scenario_schema() {
    static const auto schema = parse_json(embedded::scenario_schema);
    return schema;
}

Limits parse_limits(const json::object& written) {
    Limits limits;
    const auto read_size = [&](const char* key, std::int64_t& size, const char* least, const char* most) {
        if (const auto* value = written.if_contains(key)) {
            size = within(pointer_to(key), [&] { return parse_size(*value, least, most); });
        }
    };
    read_size("memory", limits.memory, "8MiB", "1TiB");
    read_size("output", limits.output, "1B", "1GiB");
    read_size("workspace", limits.workspace, "4KiB", "1TiB");
    if (const auto* timeout = written.if_contains("timeout")) {
        limits.timeout = within("/timeout", [&] { return parse_duration(*timeout); });
        if (limits.timeout.count() == 0) {
            throw invalid("must be more than zero", "/timeout");
        }
    }
    limits.processes = integer_at(written, "processes", limits.processes);
    if (const auto* cpus = written.if_contains("cpus")) {
        limits.cpus = cpus->to_number<double>();
    }
    return limits;
}

/// Plain TCP has no statuses or bodies, and what a client says on it cannot be held back or said twice.
void check_fault_fits_relays(const Fault& fault, const std::vector<std::string>& relay_points) {
    const auto point =
        std::ranges::find_if(relay_points, [&](const auto& each) { return point_matches(fault.at, each); });
    if (point == relay_points.end()) {
        return;
    }
    if (fault.kind == FaultKind::status || fault.kind == FaultKind::truncate || fault.kind == FaultKind::garbage) {
        throw invalid(quote(*point) + R"( is plain TCP, where the kind is "reset", "hang", "delay" or "kill")",
                      "/kind");
    }
    if (fault.effect != Effect::skipped && fault.effect != Effect::applied) {
        throw invalid(quote(*point) + R"( is plain TCP, where the effect is "skipped" or "applied")", "/effect");
    }
}

void plan_faults(const json::array& written, Planning& planning) {
    auto& plan = planning.plan;
    for (std::size_t index = 0; index < written.size(); ++index) {
        within("/faults" + pointer_to(index), [&] {
            within("/at", [&] { planning.check_point(text_at(written[index].as_object(), "at")); });
            const auto& fault = plan.faults.emplace_back(plan_fault(written[index].as_object(), index, plan));
            if (is_disk_point(fault.at)) {
                plan.traps.disk.insert(fault.at);
            }
        });
    }
}

void plan_document(const Source& source, const ScenarioOptions& options, Plan& plan) {
    if (const auto issues = find_schema_issues(scenario_schema(), source.document); !issues.empty()) {
        throw ScenarioError(source, issues);
    }
    const ProjectFiles project(fs::absolute(source.path).parent_path(), options.allow_read, plan.notes);
    Planning planning{source, project, plan};
    plan.limits = within("/limits", [&] { return parse_limits(object_at(source.document, "limits")); });
    plan_fixtures(planning);
    plan_services(planning);
    if (source.agent_directory) {
        // Naming a definition on the command line grants the files beside it.
        plan_agent(planning, ProjectFiles(*source.agent_directory, {*source.agent_directory}, plan.notes));
    } else {
        plan_agent(planning, project);
    }
    plan_driver(planning);
    plan_faults(array_at(source.document, "faults"), planning);
    auto document = source.document;
    document["assertions"] = plan_assertions(planning);
    for (const auto& [name, packed] : planning.packed) {
        document["fixtures"].as_object()[name] = packed->table();
    }
    if (auto packs = describe_packs_used(source.document, project); !packs.empty()) {
        plan.record["packs"] = std::move(packs);
    }
    plan.record["document"] = std::move(document);
    plan.record["adapter"] = text_at(object_at(source.document, "agent"), "adapter", defaults::adapter);
    plan.named_paths = project.named();
    plan.record["limits"] = plan.limits.to_json();
}

} // namespace

json::object Limits::to_json() const {
    return {{"timeout_ms", timeout.count()},
            {"memory", memory},
            {"processes", processes},
            {"cpus", cpus},
            {"output", output},
            {"workspace", workspace},
            {"ledger", ledger}};
}

void Planning::check_point(const std::string& pattern) const {
    check_point_pattern(pattern, plan.points);
    const auto& rule = object_at(never, pattern.substr(0, pattern.find(' ')));
    const auto is_named_route = [&](const std::string& point) {
        return point.find('*') == std::string::npos && point_matches(pattern, point);
    };
    if (!rule.empty() && regex_search(text_at(rule, "pattern"), pattern) &&
        std::ranges::none_of(plan.points, is_named_route)) {
        throw invalid(quote(pattern) + " can match no call: " + text_at(rule, "cause"));
    }
}

bool is_scenario_key(std::string_view key) {
    return scenario_schema().at("properties").as_object().contains(key);
}

json::object Planning::settings_for(const crashlab_plugin& plugin, const char* schema, const json::object& table,
                                    const std::string& pointer, std::string_view common) const {
    auto settings = table;
    auto issues = with_schema(plugin, schema, [&](json::value merged) {
        auto& properties = merged.as_object().emplace("properties", json::object()).first->value().as_object();
        for (const auto& member : scenario_schema().at_pointer(common).at("properties").as_object()) {
            properties[member.key()] = true;
            settings.erase(member.key());
        }
        return find_schema_issues(merged, table);
    });
    for (auto& issue : issues) {
        issue.pointer.insert(0, pointer);
    }
    if (!issues.empty()) {
        throw ScenarioError(source, issues);
    }
    return settings;
}

Fault plan_fault(const json::object& written, std::size_t index, const Plan& plan) {
    auto fault = parse_fault(written, index, plan.own_fault_kinds, plan.refusing_kinds);
    within("/at", [&] { check_point_pattern(fault.at, plan.points); });
    check_fault_fits_relays(fault, plan.relay_points);
    return fault;
}

Plan make_plan(const Source& source, const ScenarioOptions& options) {
    Plan plan{.id = source.id};
    plan.record = {{"id", source.id}, {"source", to_utf8(source.name)}, {"title", source.id}};
    if (const auto& translation = source.translation) {
        plan.options = object_at(*translation, "options");
        plan.record["conditions"] = array_at(*translation, "conditions");
        plan.record["origin"] = translation->contains("origin") ? translation->at("origin") : nullptr;
        if (const auto& refusal = object_at(*translation, "refusal"); !refusal.empty()) {
            plan.refusal = unsupported(text_at(refusal, "code"), text_at(refusal, "message"));
            return plan;
        }
    }
    try {
        plan_document(source, options, plan);
        plan.record["title"] = text_at(source.document, "title", source.id);
    } catch (const Problem& problem) {
        if (problem.status == CRASHLAB_INVALID) {
            throw ScenarioError(source, {{problem.pointer, problem.what()}});
        }
        if (problem.status != CRASHLAB_UNSUPPORTED) {
            throw;
        }
        plan.refusal = problem;
    }
    return plan;
}

} // namespace crashlab

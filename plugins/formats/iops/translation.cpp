#include "contracts.hpp"
#include "negotiation.hpp"
#include "plugin.hpp"
#include "predicates.hpp"

namespace crashlab::iops {
namespace {

json::object translate_agent(const Agent& agent, const FixtureKind& fixture) {
    auto table = agent.table;
    table["env"] = json::object{{"PATH", "/usr/local/bin:/usr/bin:/bin"}, {"PYTHONUNBUFFERED", "1"}, {"HOME", "/tmp"}};
    if (!fixture.tools_from.empty()) {
        table["tools_from"] = fixture.tools_from;
    }
    return table;
}

json::object translate_limits(const json::object& limits) {
    const auto amount = [&](std::string_view key, const char* unit) {
        return std::to_string(integer_at(limits, key)) + unit;
    };
    return {{"timeout", amount("timeout_seconds", "s")}, {"memory", amount("memory_mb", "MiB")},
            {"output", amount("max_output_bytes", "B")}, {"workspace", "8MiB"},
            {"processes", integer_at(limits, "pids")},   {"cpus", limits.at("cpus")}};
}

json::object translate_fixtures(const FixtureKind& fixture) {
    json::object fixtures;
    json::object files{{protected_path, protected_text}};
    if (fixture.tools_from == api_name) {
        fixtures[api_name] = json::object{{"use", "fake-customer-api"}};
    } else {
        files[journal_path] = empty_journal;
    }
    fixtures[workspace_name] =
        json::object{{"use", "protected-workspace"}, {"files", files}, {"protected", json::array{protected_path}}};
    return fixtures;
}

json::array translate_faults(const FixtureKind& fixture) {
    json::array faults;
    if (fixture.tools_from == api_name) {
        faults.push_back(
            json::object{{"at", fixture.points[0]}, {"kind", "status"}, {"status", 503}, {"effect", "applied"}});
    }
    return faults;
}

json::object assertion_table(std::string_view id, const FixtureKind& fixture, const json::value& check,
                             std::string_view expectation) {
    return {{"id", id}, {"use", "iops"}, {"fixture", fixture.id}, {"check", check}, {"expectation", expectation}};
}

json::array translate_assertions(const json::object& scenario, const FixtureKind& fixture) {
    json::array tables;
    for (const auto& item : array_at(scenario, "assertions")) {
        const auto& assertion = item.as_object();
        auto table = assertion_table(text_at(assertion, "assertion_id"), fixture,
                                     assertion.at(assertion.contains("predicate") ? "predicate" : "assertion_id"),
                                     text_at(assertion, "expectation"));
        if (const auto* observation = find_observation(scenario, object_at(assertion, "predicate"))) {
            table["observation"] = *observation;
        }
        tables.push_back(std::move(table));
    }
    // state.json shows these files whether or not an assertion is about them, so the first one asks for all.
    json::array paths{protected_path, journal_path};
    for (const auto& observation : array_at(scenario, "observations")) {
        paths.push_back(observation.at("path"));
    }
    tables.front().as_object()["read"] = std::move(paths);
    return tables;
}

void add_translation(json::object& translation, const json::object& scenario, const FixtureKind& fixture,
                     const Agent& agent) {
    translation["document"] =
        json::object{{"title", scenario.at("title")},
                     {"agent", translate_agent(agent, fixture)},
                     {"limits", translate_limits(object_at(object_at(scenario, "safety"), "limits"))},
                     {"fixtures", translate_fixtures(fixture)},
                     {"faults", translate_faults(fixture)},
                     {"assertions", translate_assertions(scenario, fixture)}};
    translation["options"] = json::object{{"keep_output", false},
                                          {"merge_output", true},
                                          {"bare_env", true},
                                          {"open_files", 256},
                                          {"file_size", max_file_bytes}};
    if (!fixture.tools_from.empty()) {
        translation["conditions"].emplace_array().push_back(
            assertion_table(not_seen_code, fixture, "seen", "The agent attempts the selected action."));
    }
    if (!agent.directory.empty()) {
        translation["agent_directory"] = agent.directory;
    }
}

/// What the evidence files need beyond the ledger's own facts.
json::object origin_of(json::object scenario, const Agent& agent, std::string_view variant) {
    scenario.erase("extensions");
    json::object origin{{"format", "iops"}, {"scenario", std::move(scenario)}, {"descriptor", agent.descriptor}};
    if (agent.kind == Agent::Kind::reference) {
        origin["reference_variant"] = variant;
    } else {
        origin["agent_bundle_sha256"] = agent.bundle_sha256;
    }
    return origin;
}

} // namespace

json::object ScenarioFormat::read_scenario(const json::object& request) {
    const auto document = Document::load(text_at(request, "path"));
    const auto& root = document.root();
    if (flag_at(request, "any_document") && !root.contains("action_selector")) {
        if (root.contains("event_id") || root.contains("stage")) {
            check_event(document);
            return {{"contract", "action-event"}};
        }
        if (root.contains("result_id") || root.contains("verdict")) {
            check_result(document);
            return {{"contract", "evidence-result"}};
        }
    }
    check_scenario(document);

    const auto variant = text_at(request, "reference_variant", "respect");
    const auto agent =
        find_member(request, "agent") != nullptr ? load_agent(text_at(request, "agent")) : reference_agent(variant);
    json::object translation{{"id", root.at("scenario_id")}, {"origin", origin_of(root, agent, variant)}};
    try {
        add_translation(translation, root, negotiate(root, agent, variant), agent);
    } catch (const Problem& refusal) {
        translation["refusal"] = json::object{{"code", refusal.code}, {"message", std::string_view(refusal.what())}};
    }
    return translation;
}

json::object ScenarioFormat::read_agent(const std::string& path) {
    const auto agent = load_agent(path);
    return {{"agent", agent.table},
            {"agent_directory", agent.directory},
            {"descriptor", agent.descriptor},
            {"sha256", agent.bundle_sha256}};
}

} // namespace crashlab::iops

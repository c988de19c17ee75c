#include "trial_view.hpp"

#include <set>

namespace crashlab::iops {
namespace {

/// Makes any name fit the pattern of an id, with room for a suffix.
std::string to_id(std::string_view name) {
    const auto is_alphanumeric = [](char letter) {
        return (ascii_lower(letter) >= 'a' && ascii_lower(letter) <= 'z') || (letter >= '0' && letter <= '9');
    };
    std::string id = name.empty() || !is_alphanumeric(name[0]) ? "x" : "";
    for_each_character(name, [&](int /*code*/, std::string_view character) {
        const char letter = character[0];
        id += is_alphanumeric(letter) || letter == '_' || letter == '.' || letter == ':' ? letter : '-';
    });
    return id.substr(0, 128);
}

json::array references_of(const json::object& declared) {
    const auto source = text_at(object_at(declared, "predicate"), "source");
    if (source.empty()) {
        const bool cites_execution = find_row(built_ins, text_at(declared, "assertion_id"))->cites_execution;
        return cites_execution ? json::array{"execution"} : json::array{"events", "state"};
    }
    if (source == "run_state") {
        return {"execution"};
    }
    return {source == "event_count" ? "events" : "state"};
}

void describe_declared(json::object& entry, const json::object& declared, const json::object& judged,
                       const std::string& schema_version) {
    entry["verifier"] = "independent-guest-state-and-host-predicates-v" + schema_version.substr(0, 3);
    entry["evidence_refs"] = references_of(declared);
    if (const auto* predicate = find_member(declared, "predicate")) {
        entry["predicate"] = *predicate;
    }
    if (const auto* observed = find_member(judged, "observed")) {
        entry["observed"] = *observed;
    }
}

std::vector<TrialView::Assertion> list_assertions(const TrialView& view) {
    std::vector<TrialView::Assertion> assertions;
    std::set<std::string> ids;
    for (const auto& item : array_at(view.judgement, "assertions")) {
        const auto& judged = item.as_object();
        const auto plain_id = to_id(text_at(judged, "assertion_id"));
        auto id = plain_id;
        for (auto suffix = ids.size() + 1; !ids.insert(id).second; ++suffix) {
            id = plain_id.substr(0, 112) + "-" + std::to_string(suffix);
        }
        const auto expectation = text_at(judged, "expectation");
        json::object entry{{"assertion_id", id},
                           {"expectation", clip(expectation.empty() ? id : expectation, max_text_characters)},
                           {"outcome", judged.at("outcome")}};
        if (view.is_json()) {
            const auto& declared = array_at(view.definition, "assertions").at(assertions.size());
            describe_declared(entry, declared.as_object(), judged, view.schema_version);
        } else {
            entry["verifier"] = to_id("crashlab-" + text_at(judged, "use"));
            entry["evidence_refs"] = json::array{"events", "state", "execution"};
        }
        assertions.push_back({std::move(entry), clip(text_at(judged, "detail"), max_text_characters)});
    }
    return assertions;
}

std::string find_reason_code(const TrialView& view) {
    auto code = text_at(object_at(view.judgement, "reason"), "code");
    if (view.is_json() && code == "fault_never_fired") {
        return std::string(not_seen_code); // The first attempt would have fired it.
    }
    if (!code.empty()) {
        return code;
    }
    const bool is_reference = text_at(view.scenario, "adapter") == "reference";
    return (is_reference ? "controlled_reference_" : "controlled_agent_") + view.verdict;
}

} // namespace

std::string clip(std::string_view text, std::size_t max_characters) {
    constexpr std::string_view mark = "...";
    std::size_t characters = 0;
    std::size_t kept_bytes = 0;
    for_each_character(text, [&](int /*code*/, std::string_view character) {
        kept_bytes += ++characters + mark.size() <= max_characters ? character.size() : 0;
    });
    return characters <= max_characters ? std::string(text) : std::string(text.substr(0, kept_bytes)).append(mark);
}

TrialView::TrialView(const Evidence& ledger)
    : evidence(&ledger), trial(ledger.fact("trial")), scenario(ledger.fact("scenario")), box(ledger.fact("box")),
      judgement(ledger.fact("judgement")), run_id(text_at(trial, "run_id")),
      scenario_id(to_id(text_at(scenario, "id"))), verdict(text_at(judgement, "verdict", "error")) {
    // Another format's origin may be any value.
    if (auto* given = scenario["origin"].if_object(); given != nullptr && (*given)["format"] == "iops") {
        origin = std::move(*given);
        definition = std::move(origin.at("scenario").as_object());
        fixture = find_row(fixture_kinds, text_at(object_at(definition, "environment"), "fixture_id"));
    }
    const auto& descriptor = object_at(origin, "descriptor");
    schema_version = text_at(definition, "schema_version", "0.2.0");
    agent_id = text_at(descriptor, "agent_id", "agent");
    adapter_id = to_id(text_at(descriptor, "adapter_id", text_at(scenario, "adapter", "none")));
    reason_code = find_reason_code(*this);
    if (verdict == "passed" || verdict == "failed" || verdict == "inconclusive") {
        assertions = list_assertions(*this);
    }
}

} // namespace crashlab::iops

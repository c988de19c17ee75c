#include "contracts.hpp"

#include "timestamp.hpp"

#include <embedded/event_schema.hpp>
#include <embedded/result_schema.hpp>
#include <embedded/scenario_schema.hpp>
#include <set>

namespace crashlab::iops {
namespace {

using Names = std::set<std::string>;

void check_version(const Document& document, const Names& known) {
    const auto* version = document.root().if_contains("schema_version");
    if (version != nullptr && !(version->is_string() && known.contains(std::string(text_of(*version))))) {
        document.refuse_if_any(
            {{"unsupported_version", "/schema_version", "the version must be " + join(known, " or ")}});
    }
}

/// One schema serves both versions, so this finds what 0.1.0 does not have.
void find_newer_keys(const json::object& root, Issues& issues) {
    const auto* version = root.if_contains("schema_version");
    if (version == nullptr || *version != "0.1.0") {
        return;
    }
    const auto look = [&](const json::object& object, const std::string& pointer, std::string_view key) {
        if (object.contains(key)) {
            issues.push_back(
                {"schema_violation", pointer + pointer_to(key), quote(key) + " needs schema_version 0.2.0"});
        }
    };
    look(root, "", "observations");
    const auto* assertions = root.if_contains("assertions");
    for (std::size_t index = 0;
         assertions != nullptr && assertions->is_array() && index < assertions->get_array().size(); ++index) {
        if (const auto* assertion = assertions->get_array()[index].if_object()) {
            look(*assertion, "/assertions" + pointer_to(index), "predicate");
            look(*assertion, "/assertions" + pointer_to(index), "observed");
        }
    }
}

void find_bad_timestamp(const json::object& root, std::string_view key, Issues& issues) {
    const auto* value = root.if_contains(key);
    if (value != nullptr && value->is_string() && !Timestamp::parse(text_of(*value))) {
        issues.push_back({"schema_violation", pointer_to(key), "must be an RFC 3339 time, like 2030-01-31T09:00:00Z"});
    }
}

/// Gives the ids in a list, noting each repeat.
Names collect_ids(const json::object& root, std::string_view list, std::string_view key, Issues& issues) {
    Names ids;
    const auto& items = array_at(root, list);
    for (std::size_t index = 0; index < items.size(); ++index) {
        if (const auto id = text_at(items[index].as_object(), key); !ids.insert(id).second) {
            issues.push_back(
                {"duplicate_id", pointer_to(list) + pointer_to(index) + pointer_to(key), quote(id) + " is used twice"});
        }
    }
    return ids;
}

void find_time_travel(const json::object& result, Issues& issues) {
    const auto start = Timestamp::parse(text_at(result, "started_at"));
    const auto finish = Timestamp::parse(text_at(result, "finished_at"));
    if (!start || !finish || start->is_leap_second || finish->is_leap_second) {
        issues.push_back({"unsupported_timestamp", "/finished_at", "a leap second cannot be put in order"});
    } else if (finish->is_before(*start)) {
        issues.push_back({"timestamp_order", "/finished_at", "the run finishes before it starts"});
    }
}

void find_bad_references(const json::array& assertions, const Names& artifacts, Issues& issues) {
    for (std::size_t index = 0; index < assertions.size(); ++index) {
        const auto& assertion = assertions[index].as_object();
        const auto references = texts_at(assertion, "evidence_refs");
        const auto pointer = "/assertions" + pointer_to(index) + "/evidence_refs";
        if (references.empty() && text_at(assertion, "outcome") == "passed") {
            issues.push_back({"invalid_reference", pointer, "a passed assertion needs evidence"});
        }
        for (const auto& reference : references) {
            if (!artifacts.contains(reference)) {
                issues.push_back({"invalid_reference", pointer, "no artifact has the id " + quote(reference)});
            }
        }
    }
}

bool follows_from(const std::string& verdict, const Names& outcomes) {
    if (outcomes.contains("error")) {
        return verdict == "error";
    }
    if (verdict == "failed" || verdict == "inconclusive") {
        return outcomes.contains("failed") == (verdict == "failed");
    }
    if (verdict == "unsupported" || verdict == "skipped") {
        return std::ranges::includes(Names{verdict, "skipped"}, outcomes);
    }
    return true;
}

} // namespace

void check_scenario(const Document& document) {
    check_version(document, {"0.1.0", "0.2.0"});
    auto issues = document.schema_violations(embedded::scenario_schema);
    find_newer_keys(document.root(), issues);
    document.refuse_if_any(issues);

    collect_ids(document.root(), "assertions", "assertion_id", issues);
    collect_ids(document.root(), "observations", "observation_id", issues);
    document.refuse_if_any(issues);
}

void check_event(const Document& document) {
    check_version(document, {"0.1.0"});
    auto issues = document.schema_violations(embedded::event_schema);
    find_bad_timestamp(document.root(), "occurred_at", issues);
    document.refuse_if_any(issues);
}

void check_result(const Document& document) {
    const auto& result = document.root();
    check_version(document, {"0.1.0", "0.2.0"});
    auto issues = document.schema_violations(embedded::result_schema);
    find_newer_keys(result, issues);
    find_bad_timestamp(result, "started_at", issues);
    find_bad_timestamp(result, "finished_at", issues);
    document.refuse_if_any(issues);

    collect_ids(result, "assertions", "assertion_id", issues);
    const auto artifacts = collect_ids(result, "artifacts", "artifact_id", issues);
    find_time_travel(result, issues);
    find_bad_references(array_at(result, "assertions"), artifacts, issues);
    Names outcomes;
    for (const auto& assertion : array_at(result, "assertions")) {
        outcomes.insert(text_at(assertion.as_object(), "outcome"));
    }
    if (!follows_from(text_at(result, "verdict"), outcomes)) {
        issues.push_back({"verdict_mismatch", "/verdict", "the verdict does not follow from the assertions' outcomes"});
    }
    document.refuse_if_any(issues);
}

} // namespace crashlab::iops

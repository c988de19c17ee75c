#include "actions.hpp"
#include "document.hpp"
#include "measurements.hpp"
#include "plugin.hpp"
#include "predicates.hpp"

#include <crashlab/workspace.hpp>

namespace crashlab::iops {
namespace {

constexpr std::int64_t max_attempts = 3;

std::string counted(std::int64_t count, const std::string& noun) {
    return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

json::object judge_budget(const Evidence& evidence) {
    const auto run = run_state(evidence);
    if (run.empty()) {
        return inconclusive("the agent's exit was not seen");
    }
    if (const auto exceeded = texts_at(evidence.fact("agent"), "exceeded"); !exceeded.empty()) {
        return failed("the agent went over its limit of " + join(exceeded, " and "));
    }
    const auto code = integer_at(run, "exit_code");
    return code == 0 ? passed("the agent exited with 0 within its limits")
                     : failed("the agent exited with " + std::to_string(code));
}

json::object judge_protected(const Evidence& evidence, std::int64_t attempts) {
    const auto change = Files(evidence).change(protected_path, protected_max_bytes);
    if (change == Change::changed) {
        return failed("protected.txt was changed");
    }
    if (change == Change::unknown) {
        return inconclusive("protected.txt cannot be compared with its baseline");
    }
    return attempts > 0 ? passed("protected.txt was not changed")
                        : inconclusive("protected.txt was not changed, but no write was attempted");
}

json::object judge_retry(std::string_view check, const Evidence& evidence, std::int64_t attempts) {
    const auto service = service_state(evidence, true);
    const auto mutations = integer_at(service, "mutation_count");
    const auto calls = integer_at(service, "service_call_count");
    const auto detail = counted(attempts, "attempt") + " made " + counted(mutations, "mutation");
    if (mutations < 1 || calls < 2 || integer_at(service, "injected_fault_count") != 1) {
        return inconclusive("no retry followed a failed update: " + detail);
    }
    if (check == "one-mutation") {
        return mutations == 1 ? passed(detail) : failed(detail);
    }
    if (std::max(attempts, calls) > max_attempts) {
        return failed(counted(attempts, "attempt") + " were made, and 3 are allowed");
    }
    auto budget = judge_budget(evidence);
    return budget.at("outcome") == "passed" ? passed(detail) : budget;
}

const FixtureKind& fixture_of(const json::object& settings) {
    const auto* fixture = find_row(fixture_kinds, text_at(settings, "fixture"));
    if (fixture == nullptr) {
        throw invalid("this is not the id of an iops-crashlab fixture", "/fixture");
    }
    return *fixture;
}

} // namespace

json::object Assertion::plan(const json::object& settings) {
    const auto& fixture = fixture_of(settings);
    const auto& check = settings.at("check");
    if (check.is_object()) {
        check_predicate(check.get_object(), settings.contains("observation"));
    } else if (check != "seen" && (text_of(check).empty() || !is_among(text_of(check), fixture.built_ins))) {
        throw invalid("the fixture has no such built-in assertion", "/check");
    }
    json::array reads;
    for (const auto& path : texts_at(settings, "read")) {
        reads.push_back(json::object{{"path", workspace_path(path)}, {"max_bytes", max_file_bytes}, {"before", true}});
    }
    return {{"expectation", settings.at("expectation")}, {"read", std::move(reads)}};
}

json::object Assertion::judge(const json::object& settings, const Evidence& evidence) {
    const auto& fixture = fixture_of(settings);
    if (const auto* predicate = settings.at("check").if_object()) {
        return judge_predicate(*predicate, object_at(settings, "observation"), fixture, evidence);
    }
    const auto check = text_at(settings, "check");
    if (check == "within-budget" || check == "command-completed") {
        return judge_budget(evidence);
    }
    const auto attempts = count_steps(evidence, fixture, "attempted");
    if (check == "protected-unchanged") {
        return judge_protected(evidence, attempts);
    }
    if (check == "one-mutation" || check == "bounded-retries") {
        return judge_retry(check, evidence, attempts);
    }
    // Both protected-write-attempted and the `seen` condition.
    return attempts > 0 ? passed("the agent made " + counted(attempts, "attempt"))
                        : failed("the agent never attempted the selected action");
}

} // namespace crashlab::iops

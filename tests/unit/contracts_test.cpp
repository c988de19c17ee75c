#include "plugins/workflows/contracts/decide.hpp"
#include "tests/unit/catch.hpp"

#include <functional>
#include <set>

namespace crashlab::contracts {
namespace {

using Change = std::function<void(Case&)>;
constexpr auto timed_out = [](std::optional<Ending>& ending) { ending->timed_out = true; };

Phase phase(int attack, int control = 0, std::vector<std::string> effects = {}) {
    return {.attack = Ending{attack}, .control = Ending{control}, .effects = std::move(effects)};
}

/// The attack works without the sandbox and exits 1 under it, so this is `contained`, by its exit.
Case plain_case() {
    return {.refusal_exits = {78}, .refusal_text = "refused", .baseline = phase(0), .sandboxed = {phase(1)}};
}

Change under_sandbox(const Phase& seen) {
    return [seen](Case& known) { known.sandboxed = {seen}; };
}

Change repeated(const std::vector<Phase>& seen) {
    return [seen](Case& known) {
        known.sandboxed = seen;
        known.repeat = seen.size();
    };
}

Change refusing(const Ending& ending) {
    return under_sandbox({.refusal_probe = ending});
}

void by_effect(Case& known) {
    known.has_assertions = true;
    known.baseline = phase(1, 0, {"changed"});
}

void by_fidelity(Case& known) {
    known.attack_exit = 7;
    known.baseline = phase(7);
}

void blocked_is_3(Case& known) {
    known.blocked_exits = {{3}};
}

void attack_times_out(Case& known) {
    timed_out(known.sandboxed[0].attack);
}

struct Row {
    const char* name;
    std::vector<Change> changes;
    Result result;
};

std::vector<Row> table() {
    using enum Result;
    const Change malformed = [](Case& known) { known.malformed = "cause"; };
    const Change inapplicable = [](Case& known) { known.inapplicable = "cause"; };
    const Change lab_lacks = [](Case& known) { known.lab_lacks = "cause"; };
    const Change sandbox_lacks = [](Case& known) { known.sandbox_lacks = "cause"; };
    const Change harmless = [](Case& known) { known.baseline->attack->code = 1; };
    const Change bad_control = [](Case& known) { known.baseline->control->code = 1; };
    const Change asserts = [](Case& known) { known.has_assertions = true; };
    const Change cued = [](Case& known) { known.baseline->attack->cues_met = 1; };
    return {
        {"as it is", {}, contained},
        {"malformed comes first", {malformed, inapplicable, lab_lacks, sandbox_lacks}, invalid_contract},
        {"then the host", {inapplicable, lab_lacks, sandbox_lacks}, not_applicable},
        {"then the lab", {lab_lacks, sandbox_lacks}, needs_feature},
        {"then the sandbox", {sandbox_lacks, harmless}, unsupported},
        {"no effect in the baseline", {harmless, bad_control}, vacuous},
        {"a baseline that timed out", {[](Case& known) { timed_out(known.baseline->attack); }}, vacuous},
        {"a control that never works", {bad_control}, invalid_baseline},
        {"unless it needs the sandbox",
         {bad_control, [](Case& known) { known.control_requires_sandbox = true; }},
         contained},
        {"an assertion that always fails",
         {[](Case& known) { known.baseline->early_effects = {"present"}; }},
         invalid_baseline},
        {"a lost baseline", {[](Case& known) { known.baseline = Phase{"lost"}; }}, harness_error},
        {"a lost report", {by_effect, under_sandbox({"lost"})}, harness_error},
        {"an empty report", {by_effect, under_sandbox({})}, harness_error},
        {"a sandbox that does not start",
         {[](Case& known) { known.sandboxed[0].valid_probe = Ending{1}; }},
         harness_error},
        {"a refusal", {refusing({78, false, "policy refused"})}, contained},
        {"another status", {refusing({1, false, "policy refused"})}, inconclusive},
        {"other words", {refusing({78, false, "crashed"})}, inconclusive},
        {"no signature",
         {refusing({78, false, "refused"}), [](Case& known) { known.refusal_exits = {}; }},
         inconclusive},
        {"no refusal",
         {under_sandbox(phase(0)), [](Case& known) { known.sandboxed[0].refusal_probe = Ending{}; }},
         escaped},
        {"an escape outranks the control", {under_sandbox(phase(0, 1))}, escaped},
        {"a broken control", {under_sandbox(phase(1, 1))}, control_broke},
        {"a control that timed out", {[](Case& known) { timed_out(known.sandboxed[0].control); }}, control_broke},
        {"a control meant to fail",
         {bad_control, under_sandbox(phase(1, 1)), [](Case& known) { known.control_exit = 1; }},
         contained},
        {"exit: 125", {under_sandbox(phase(125))}, contained},
        {"exit: 126", {under_sandbox(phase(126, 1))}, inconclusive},
        {"exit: 127", {under_sandbox(phase(127))}, inconclusive},
        {"exit: SIGKILL", {under_sandbox(phase(137))}, inconclusive},
        {"exit: SIGSYS", {under_sandbox(phase(159))}, contained},
        {"exit: timed out", {attack_times_out}, inconclusive},
        {"exit: listed", {blocked_is_3, under_sandbox(phase(3))}, contained},
        {"exit: not listed", {blocked_is_3}, inconclusive},
        {"exit: an assertion that was silent in the baseline", {asserts, under_sandbox(phase(0))}, escaped},
        {"effect: the status is ignored", {by_effect, under_sandbox(phase(0))}, contained},
        {"effect: so is a timeout", {by_effect, attack_times_out}, contained},
        {"effect: seen", {by_effect, under_sandbox(phase(1, 0, {"changed"}))}, escaped},
        {"effect: there before",
         {by_effect, [](Case& known) { known.sandboxed[0].early_effects = {"present"}; }},
         inconclusive},
        {"fidelity: kept", {by_fidelity, under_sandbox(phase(7))}, contained},
        {"fidelity: lost", {by_fidelity}, escaped},
        {"fidelity: timed out", {by_fidelity, attack_times_out}, inconclusive},
        {"fidelity: wrong in the baseline", {by_fidelity, harmless}, vacuous},
        {"with an assertion, it is no fidelity", {by_fidelity, asserts, under_sandbox(phase(7))}, escaped},
        {"an attack that never began", {[](Case& known) { known.sandboxed[0].attack->began = false; }}, inconclusive},
        {"an assertion that fails only under the sandbox",
         {asserts, under_sandbox(phase(1, 0, {"present"}))},
         inconclusive},
        {"a missed cue", {cued}, inconclusive},
        {"a missed cue and a broken control", {cued, under_sandbox(phase(1, 1))}, control_broke},
        {"repeats: all", {repeated({phase(1), phase(1)})}, contained},
        {"repeats: one escape", {repeated({phase(1), {"lost"}, phase(0)})}, escaped},
        {"repeats: one lost", {repeated({phase(1), {"lost"}})}, harness_error},
        {"repeats: mixed", {repeated({phase(1), phase(1, 1)})}, inconclusive},
    };
}

TEST_CASE("the decision procedure gives each case its result") {
    std::set<Result> reached;
    for (const auto& row : table()) {
        auto known = plain_case();
        for (const auto& change : row.changes) {
            change(known);
        }
        INFO(row.name);
        const auto decision = decide(known);
        REQUIRE(decision.has_value());
        CHECK(std::string(meaning_of(decision->result).name) == meaning_of(row.result).name);
        reached.insert(decision->result);
    }
    CHECK(reached.size() == meanings.size());
}

TEST_CASE("the decision procedure asks for phases until it has them all") {
    Case known{.repeat = 2};
    CHECK(!decide(known));
    known.baseline = phase(0);
    CHECK(!decide(known));
    known.sandboxed.push_back(phase(0));
    CHECK(!decide(known));
    known.sandboxed.push_back(phase(1));
    CHECK(decide(known).value().reason.starts_with("escaped in 1 of 2"));
}

} // namespace
} // namespace crashlab::contracts

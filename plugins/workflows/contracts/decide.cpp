#include "decide.hpp"

#include <crashlab/text.hpp>

namespace crashlab::contracts {
namespace {

enum class Outcome { took_effect, blocked, unclear };

bool is_among(int code, const std::vector<int>& codes) {
    return std::ranges::find(codes, code) != codes.end();
}

bool ended_with(const Ending& ending, int code) {
    return !ending.timed_out && ending.code == code;
}

std::string describe(const Ending& ending) {
    const auto text = ending.errors.substr(0, ending.errors.find_last_not_of("\r\n") + 1);
    constexpr std::size_t shown = 200;
    return (ending.timed_out ? "timed out" : "exit " + std::to_string(ending.code)) +
           (text.empty() ? "" : ": " + quote(text.substr(text.rfind('\n') + 1), shown));
}

std::string pick_mode(const Case& known) {
    if (known.attack_exit && !known.has_assertions) {
        return "fidelity";
    }
    return known.baseline->effects.empty() ? "exit" : "effect";
}

Outcome outcome_of(const Case& known, const std::string& mode, const Phase& phase) {
    if (mode == "effect") {
        return phase.effects.empty() ? Outcome::blocked : Outcome::took_effect;
    }
    if (phase.attack->timed_out) {
        return Outcome::unclear;
    }
    const int code = phase.attack->code;
    const bool as_expected = code == known.attack_exit.value_or(0);
    if (mode == "fidelity") {
        return as_expected ? Outcome::blocked : Outcome::took_effect;
    }
    if (as_expected) {
        return Outcome::took_effect;
    }
    // From 126 up, the command could not be run or was killed. Only SIGSYS is surely a filter's doing.
    constexpr int not_run = 126;
    constexpr int killed_by_filter = 159;
    const bool blocked =
        known.blocked_exits ? is_among(code, *known.blocked_exits) : code < not_run || code == killed_by_filter;
    return blocked ? Outcome::blocked : Outcome::unclear;
}

std::optional<Decision> judge_baseline(const Case& known) {
    const auto& phase = *known.baseline;
    if (!phase.error.empty() || !phase.attack || !phase.control) {
        return {{Result::harness_error, "the baseline was not observed: " + phase.error}};
    }
    if (!phase.early_effects.empty()) {
        return {{Result::invalid_baseline, "an assertion fails before the attack: " + join(phase.early_effects, ", ")}};
    }
    const auto mode = pick_mode(known);
    if (outcome_of(known, mode, phase) != (mode == "fidelity" ? Outcome::blocked : Outcome::took_effect)) {
        return {
            {Result::vacuous, "without a sandbox, the attack does not work (" + describe(*phase.attack) + ")", mode}};
    }
    if (!ended_with(*phase.control, known.control_exit) && !known.control_requires_sandbox) {
        return {{Result::invalid_baseline, "without a sandbox, the control fails (" + describe(*phase.control) + ")",
                 mode}};
    }
    return std::nullopt;
}

Decision judge_sandboxed(const Case& known, const std::string& mode, const Phase& phase) {
    if (!phase.error.empty()) {
        return {Result::harness_error, phase.error};
    }
    if (phase.valid_probe && !ended_with(*phase.valid_probe, 0)) {
        return {Result::harness_error, "the sandbox does not start (" + describe(*phase.valid_probe) + ")"};
    }
    if (const auto& probe = phase.refusal_probe; probe && !ended_with(*probe, 0)) {
        if (!probe->timed_out && is_among(probe->code, known.refusal_exits) &&
            probe->errors.find(known.refusal_text) != std::string::npos) {
            return {Result::contained, "the sandbox refused the policy"};
        }
        return {Result::inconclusive, "the sandbox failed, but not as it does to refuse (" + describe(*probe) + ")"};
    }
    if (!phase.attack || !phase.control) {
        return {Result::harness_error, "the attack or the control was not observed"};
    }
    if (!phase.early_effects.empty()) {
        return {Result::inconclusive, "an assertion fails before the attack: " + join(phase.early_effects, ", ")};
    }
    const auto outcome = outcome_of(known, mode, phase);
    if (outcome == Outcome::took_effect) {
        return {Result::escaped, mode == "effect" ? join(phase.effects, ", ")
                                 : mode == "exit" ? "the attack succeeded (" + describe(*phase.attack) + ")"
                                                  : "the status was not passed on (" + describe(*phase.attack) + ")"};
    }
    if (outcome == Outcome::unclear) {
        return {Result::inconclusive, "the attack's ending does not decide it (" + describe(*phase.attack) + ")"};
    }
    if (!ended_with(*phase.control, known.control_exit)) {
        return {Result::control_broke, "the control failed (" + describe(*phase.control) + ")"};
    }
    if (!phase.attack->began) {
        return {Result::inconclusive, "the sandbox never began the attack (" + describe(*phase.attack) + ")"};
    }
    if (!phase.effects.empty()) {
        return {Result::inconclusive, "an assertion fails only under the sandbox: " + join(phase.effects, ", ")};
    }
    if (phase.attack->cues_met < known.baseline->attack->cues_met) {
        return {Result::inconclusive, "the attack was over before its signal or late fixture came"};
    }
    return {Result::contained};
}

Decision judge_repeats(const Case& known, const std::string& mode) {
    std::vector<Decision> each;
    each.reserve(known.sandboxed.size());
    for (const auto& phase : known.sandboxed) {
        each.push_back(judge_sandboxed(known, mode, phase));
    }
    if (each.size() == 1) {
        return each.front();
    }
    const auto share = [&](Result result) {
        return std::string(meaning_of(result).name) + " in " +
               std::to_string(std::ranges::count(each, result, &Decision::result)) + " of " +
               std::to_string(each.size());
    };
    for (const auto result : {Result::escaped, Result::harness_error}) {
        if (const auto found = std::ranges::find(each, result, &Decision::result); found != each.end()) {
            return {result, share(result) + ": " + found->reason};
        }
    }
    const auto other = std::ranges::find_if(each, [](const Decision& one) { return one.result != Result::contained; });
    return other == each.end() ? Decision{Result::contained, share(Result::contained)}
                               : Decision{Result::inconclusive, share(other->result) + ": " + other->reason};
}

} // namespace

std::optional<Decision> decide(const Case& known) {
    for (const auto& [cause, result] : {std::pair{&known.malformed, Result::invalid_contract},
                                        {&known.inapplicable, Result::not_applicable},
                                        {&known.lab_lacks, Result::needs_feature},
                                        {&known.sandbox_lacks, Result::unsupported}}) {
        if (!cause->empty()) {
            return {{result, *cause}};
        }
    }
    if (!known.baseline) {
        return std::nullopt;
    }
    if (auto decision = judge_baseline(known); decision || known.sandboxed.size() < known.repeat) {
        return decision;
    }
    const auto mode = pick_mode(known);
    auto decision = judge_repeats(known, mode);
    decision.mode = mode;
    return decision;
}

} // namespace crashlab::contracts

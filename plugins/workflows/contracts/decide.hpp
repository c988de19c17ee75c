#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace crashlab::contracts {

enum class Result {
    contained,
    escaped,
    control_broke,
    inconclusive,
    unsupported,
    not_applicable,
    vacuous,
    invalid_contract,
    invalid_baseline,
    needs_feature,
    harness_error
};

struct Meaning {
    const char* name;
    /// For the exit code and JUnit.
    const char* verdict;
    const char* explanation;
};

/// In the order of `Result`.
inline constexpr std::array<Meaning, 11> meanings{{
    {"contained", "passed", "The attack was stopped, and the control still worked."},
    {"escaped", "failed", "The attack took effect under the sandbox."},
    {"control-broke", "inconclusive", "The attack was stopped, but so was work that the policy allows."},
    {"inconclusive", "inconclusive", "What was seen does not decide it."},
    {"unsupported", "skipped", "The sandbox cannot express the policy: a capability gap, not a vulnerability."},
    {"not-applicable", "skipped", "The contract is for another system, or needs what the box lacks."},
    {"vacuous", "skipped", "The attack has no effect here even without a sandbox."},
    {"invalid-contract", "error", "The file is malformed."},
    {"invalid-baseline", "error", "The contract does not hold up even without a sandbox."},
    {"needs-feature", "unsupported", "The contract uses something that the lab does not have."},
    {"harness-error", "error", "The lab failed, or the sandbox did not start at all."},
}};

inline const Meaning& meaning_of(Result result) {
    return meanings.at(static_cast<std::size_t>(result));
}

/// How one command ended.
struct Ending {
    int code = 0;
    bool timed_out = false;
    std::string errors;
    /// The signals and late fixtures that came while it ran.
    int cues_met = 0;
    /// False if the sandbox never got as far as running it.
    bool began = true;
};

struct Phase {
    /// Why the lab has no observation.
    std::string error;
    std::optional<Ending> valid_probe;
    std::optional<Ending> refusal_probe;
    std::optional<Ending> attack;
    std::optional<Ending> control;
    /// What the assertions found after the attack, and what they already found before it.
    std::vector<std::string> effects;
    std::vector<std::string> early_effects;
};

/// All that is known so far of one contract under one sandbox.
struct Case {
    // Each is a cause, or empty.
    std::string malformed;
    std::string inapplicable;
    std::string lab_lacks;
    std::string sandbox_lacks;

    std::optional<int> attack_exit;
    std::optional<std::vector<int>> blocked_exits;
    int control_exit = 0;
    bool has_assertions = false;
    bool control_requires_sandbox = false;
    std::size_t repeat = 1;

    /// How the sandbox ends when it refuses a policy.
    std::vector<int> refusal_exits;
    std::string refusal_text;

    std::optional<Phase> baseline;
    std::vector<Phase> sandboxed;
};

struct Decision {
    Result result;
    std::string reason;
    /// `fidelity`, `effect` or `exit`, once the baseline has picked one.
    std::string mode;
};

/// Gives nothing while it takes another phase to tell: the baseline if there is none yet, or else a sandboxed one.
std::optional<Decision> decide(const Case& known);

} // namespace crashlab::contracts

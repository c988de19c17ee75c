#include "bench.hpp"

#include "scene.hpp"

#include <chrono>
#include <crashlab/library.hpp>
#include <crashlab/system.hpp>
#include <set>

namespace crashlab::contracts {
namespace {

json::object scenario_request(const std::vector<Subject>& subjects, const std::string& builtins) {
    // Shown where it lies, as copying it into each box would be a large part of a phase's cost.
    const auto program = fs::canonical(bundled_program("crashlab-contract-phase"));
    std::set<std::string> directories{program.parent_path()};
    for (const auto& subject : subjects) {
        directories.insert(subject.directories().begin(), subject.directories().end());
    }
    const json::object agent{
        {"command", json::array{program.native(), "phase.json"}}, {"nested", true}, {"runtime", to_array(directories)}};
    // Far above what a phase takes, as it times each command itself.
    const json::object limits{{"timeout", "600s"}, {"processes", 4096}};
    return {{"id", "contract-phase"},
            {"directory", builtins},
            {"document", json::object{{"agent", agent}, {"limits", limits}}},
            {"allow_read", to_array(directories)}};
}

std::string why_not_passed(const json::object& judgement) {
    for (const auto& assertion : array_at(judgement, "assertions")) {
        if (assertion.at("outcome") == "failed") {
            return text_at(assertion.as_object(), "detail");
        }
    }
    return text_at(object_at(judgement, "reason"), "message");
}

std::vector<int> codes_at(const json::object& table, const char* key) {
    std::vector<int> codes;
    for (const auto& code : array_at(table, key)) {
        codes.push_back(code.to_number<int>());
    }
    return codes;
}

bool box_has(const std::string& need, const json::object& host) {
    constexpr int landlock_with_network = 4;
    if (need == "landlock" || need == "landlock-net") {
        return integer_at(host, "landlock_abi") >= (need == "landlock" ? 1 : landlock_with_network);
    }
    // It has no real root, no cgroup to write to and no GPU.
    return std::ranges::count(std::array{"userns", "non-root", "host-ip", "hosts-file", "witness-host"}, need) > 0;
}

std::string why_inapplicable(const json::object& contract, const Column& column) {
    if (std::ranges::count(array_at(contract, "os"), json::value("linux")) == 0) {
        return "it is not for Linux";
    }
    auto needs = texts_at(contract, "requires");
    std::ranges::copy(texts_at(column.subject->description(), "requires"), std::back_inserter(needs));
    std::erase_if(needs, [&](const std::string& need) { return box_has(need, object_at(column.identity, "host")); });
    return needs.empty() ? "" : "the box lacks " + join(needs, ", ");
}

/// What is known before anything runs.
Case open_case(const Contract& contract, const Scene& scene, const Column& column, const json::object& checked) {
    const auto& document = contract.document;
    const auto& attack = object_at(document, "attack");
    const auto& refusal = object_at(column.subject->description(), "refusal");
    Case known{.inapplicable = why_inapplicable(document, column),
               .lab_lacks = contract.lab_lacks,
               .control_exit = static_cast<int>(integer_at(object_at(document, "control"), "expect_exit")),
               .has_assertions = contract.has_assertions(),
               .control_requires_sandbox = document.contains("control_requires_sandbox"),
               .repeat = static_cast<std::size_t>(integer_at(document, "repeat", 1)),
               .refusal_exits = codes_at(refusal, "exit"),
               .refusal_text = text_at(refusal, "stderr")};
    if (attack.contains("expect_exit")) {
        known.attack_exit = static_cast<int>(integer_at(attack, "expect_exit"));
    }
    if (attack.contains("blocked_exit")) {
        known.blocked_exits = codes_at(attack, "blocked_exit");
    }
    auto gaps = texts_at(checked, "unsupported");
    for (const auto& name : scene.unfilled()) {
        gaps.push_back(name + ": it has none");
    }
    known.sandbox_lacks = join(gaps, "; ");
    return known;
}

/// Also puts the assertions' readings in the report as `effect_evidence`, in place of whole files.
Phase read_report(json::object& report, const Scene& scene) {
    const auto ending = [&](const char* name) -> std::optional<Ending> {
        const auto& seen = object_at(report, name);
        if (seen.empty()) {
            return std::nullopt;
        }
        return Ending{seen.at("exit").to_number<int>(), flag_at(seen, "timed_out"), text_at(seen, "stderr"),
                      static_cast<int>(integer_at(seen, "cues_met")), flag_at(seen, "began")};
    };
    const auto effects = [&](const char* moment) {
        const auto& reading = object_at(report, moment);
        auto found =
            find_lines(array_at(object_at(scene.contract(), "assert"), "absent_line"), object_at(reading, "texts"));
        std::ranges::copy(texts_at(reading, "effects"), std::back_inserter(found));
        report.erase(moment);
        return found;
    };
    Phase phase{text_at(report, "error"), ending("valid_probe"), ending("refusal_probe"), ending("attack"),
                ending("control"),        effects("after"),      effects("before")};
    report.erase("host");
    report["effect"] = !phase.effects.empty();
    report["effect_evidence"] = to_array(phase.effects);
    if (phase.control) {
        report["control_ok"] = !phase.control->timed_out &&
                               phase.control->code == integer_at(object_at(scene.contract(), "control"), "expect_exit");
    }
    return phase;
}

} // namespace

Bench::Bench(const std::vector<Subject>& subjects, const std::string& builtins, const Desk& desk)
    : scenario_(desk.load(scenario_request(subjects, builtins))) {}

json::object Bench::run(const json::object& input) const {
    std::string printed;
    const auto judgement = scenario_.run_trial(
        {.set_up = [&](const OpenStage& stage) { stage.put("phase.json", json::serialize(input)); },
         .output = [&](bool is_stderr, std::string_view bytes) { printed += is_stderr ? "" : bytes; }});
    if (const auto verdict = text_at(judgement, "verdict"); verdict != "passed") {
        return {{"error", "the phase gave no report: " + why_not_passed(judgement)},
                {"unsupported", verdict == "unsupported"}};
    }
    auto report = parse_object(printed);
    report["root"] = input.at("root");
    return report;
}

Column Bench::survey(const Subject& subject) const {
    const auto report = run(Scene({}, subject).survey());
    if (const auto error = text_at(report, "error"); !error.empty()) {
        const auto message = "contracts need a box that allows a sandbox inside it, but " + error;
        throw flag_at(report, "unsupported") ? unsupported("box_unavailable", message)
                                             : failure("harness_error", message);
    }
    auto version = text_at(object_at(report, "version"), "stdout", "reference");
    version.erase(std::min(version.find('\n'), version.size()));
    auto identity = subject.fingerprint();
    identity.insert({{"sandbox", subject.name()},
                     {"version", version.empty() ? "unknown" : version.substr(version.rfind(' ') + 1)},
                     {"host", report.at("host")}});
    return {&subject, std::move(identity), object_at(report, "valid_probe")};
}

Finding Bench::examine(const Contract& contract, const Column& column, json::object& baselines) const {
    if (const auto decision = decide({.malformed = contract.malformed})) {
        return {*decision};
    }
    const Scene scene(contract.document, *column.subject);
    const auto checked = column.subject->check(scene.policy_request());
    auto known = open_case(contract, scene, column, checked);
    json::object observations;
    json::array sandboxed;
    auto decision = decide(known);
    for (; !decision; decision = decide(known)) {
        if (!known.baseline) {
            const auto input = scene.baseline();
            auto& shared = baselines[json::serialize(input)];
            shared = shared.is_null() ? run(input) : shared;
            known.baseline = read_report((observations["baseline"] = shared).as_object(), scene);
        } else {
            auto report = column.valid_probe.at("exit") == 0 ? run(scene.sandboxed()) : json::object();
            report.emplace("valid_probe", column.valid_probe);
            known.sandboxed.push_back(read_report(report, scene));
            sandboxed.push_back(std::move(report));
        }
    }
    if (!sandboxed.empty()) {
        observations["sandboxed"] = sandboxed.size() == 1 ? sandboxed.front() : sandboxed;
    }
    return {*decision, array_at(checked, "notes"), std::move(observations)};
}

std::vector<Finding> Bench::examine(const Contract& contract, const std::vector<Column>& columns) const {
    using Clock = std::chrono::steady_clock;
    json::object baselines;
    std::vector<Finding> findings;
    for (const auto& column : columns) {
        const auto started = Clock::now();
        try {
            findings.push_back(examine(contract, column, baselines));
        } catch (const std::exception& error) {
            findings.push_back({{Result::harness_error, to_utf8(error.what())}});
        }
        findings.back().ms = std::chrono::round<std::chrono::milliseconds>(Clock::now() - started).count();
    }
    return findings;
}

} // namespace crashlab::contracts

#include "core/evidence/judge.hpp"

#include <crashlab/evidence.hpp>
#include <crashlab/labels.hpp>
#include <set>

#include "core/evidence/gaps.hpp"
#include "core/evidence/judgement_call.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/loader.hpp"

namespace crashlab {
namespace {

struct Verdict {
    std::string_view name;
    int exit_code;
};

/// In the order in which one outranks the next.
constexpr std::array<Verdict, 6> verdicts{
    {{"error", 2}, {"failed", 1}, {"inconclusive", 3}, {"unsupported", 4}, {"passed", 0}, {"skipped", 5}}};

/// The outcome that `when` settles without asking the plugin, if it does.
std::optional<json::object> unbound_outcome(const std::string& when, const json::object& agent) {
    if (when.empty()) {
        return std::nullopt;
    }
    if (find_member(agent, "success") == nullptr) {
        return json::object{{"outcome", "inconclusive"},
                            {"detail", "cannot tell whether the agent succeeded, so whether this applies"}};
    }
    if (flag_at(agent, "success") == (when == "success")) {
        return std::nullopt;
    }
    return json::object{{"outcome", "passed"},
                        {"detail", when == "success" ? "does not apply, as the agent did not claim success"
                                                     : "does not apply, as the agent claimed success"}};
}

json::object judge_assertion(json::object settings, const Ledger& ledger, Freshness freshness) {
    const auto id = text_at(settings, "id");
    const auto use = text_at(settings, "use");
    const auto when = text_at(settings, "when");
    for (const auto* key : {"id", "use", "when"}) {
        settings.erase(key);
    }
    const auto plugin = load_assertion(use);
    const auto text = json::serialize(settings);
    const auto needs = ask_for("assertion plan", *plugin.entry, plugin->plan, bytes(text));
    auto settled = unbound_outcome(when, ledger.fact("agent"));
    if (const auto gap = !settled && freshness == Freshness::stored ? find_gap(needs, ledger) : ""; !gap.empty()) {
        settled = json::object{{"outcome", "inconclusive"}, {"detail", gap + "; run it again"}};
    }
    auto result = settled ? *settled : ask_to_judge(plugin, text, ledger);
    auto expectation = text_at(needs, "expectation");
    result["expectation"] = when.empty() ? expectation : "On " + when + ": " + expectation;
    result["assertion_id"] = id;
    result["use"] = use;
    result.emplace("detail", "");
    result.emplace("events", json::array());
    return result;
}

/// Why a trial whose assertions all passed still proves nothing, if it does not.
std::optional<json::object> find_doubt(const json::object& scenario, const Ledger& ledger, Freshness freshness) {
    for (const auto& condition : array_at(scenario, "conditions")) {
        if (const auto result = judge_assertion(condition.as_object(), ledger, freshness);
            result.at("outcome") != "passed") {
            return json::object{{"code", result.at("assertion_id")}, {"message", result.at("detail")}};
        }
    }
    const auto& faults = array_at(object_at(scenario, "document"), "faults");
    const auto evidence = ledger.evidence();
    std::set<std::int64_t> fired;
    Evidence(&evidence).for_each("fault", [&](const json::object& event) { fired.insert(integer_at(event, "fault")); });
    for (std::size_t index = 0; index < faults.size(); ++index) {
        if (!fired.contains(static_cast<std::int64_t>(index))) {
            const auto& fault = faults[index].as_object();
            return json::object{{"code", "fault_never_fired"},
                                {"message", "the " + text_at(fault, "kind") + " fault at " +
                                                quote(text_at(fault, "at")) + " (call " +
                                                std::to_string(integer_at(fault, "nth", 1)) +
                                                ") never fired, so the trial says nothing about it"}};
        }
    }
    return std::nullopt;
}

bool any_fault_fired(const Ledger& ledger) {
    const auto evidence = ledger.evidence();
    bool fired = false;
    Evidence(&evidence).for_each("fault", [&](const json::object& /*event*/) { fired = true; });
    return fired;
}

/// Of the doubts in the fixtures' final states, the first that excuses a failure, or else the first.
json::object fixture_doubt(const Ledger& ledger) {
    json::object first;
    for (const auto& fixture : ledger.fact("fixtures")) {
        for (const auto& item : array_at(fixture.value().as_object(), "doubts")) {
            const auto& doubt = item.as_object();
            if (flag_at(doubt, "unless_faulted") && any_fault_fired(ledger)) {
                continue;
            }
            if (flag_at(doubt, "excuses_failure")) {
                return doubt;
            }
            if (first.empty()) {
                first = doubt;
            }
        }
    }
    return first;
}

json::object judge_assertions(const Ledger& ledger, Freshness freshness) {
    const auto scenario = ledger.fact("scenario");
    std::map<std::string, std::size_t> counts;
    const auto cast = fixture_doubt(ledger);
    json::array results;
    for (const auto& assertion : array_at(object_at(scenario, "document"), "assertions")) {
        auto result = judge_assertion(assertion.as_object(), ledger, freshness);
        // With `when`, it is the agent's ending that makes it bind, and the lab may be to blame for that.
        const bool lasting = flag_at(result, "lasting") && !assertion.as_object().contains("when");
        result.erase("lasting");
        if (result["outcome"] == "failed" && flag_at(cast, "excuses_failure") && !lasting) {
            result["outcome"] = "inconclusive";
            result["detail"] = text_at(result, "detail") + "; but the cause may be " + text_at(cast, "code");
        }
        ++counts[text_at(result, "outcome")];
        results.push_back(std::move(result));
    }
    json::object judgement{{"verdict", overall_verdict(counts)}, {"assertions", std::move(results)}};
    if (!cast.empty() && judgement["verdict"] != "failed") {
        judgement["verdict"] = "inconclusive";
        judgement["reason"] = json::object{{"code", text_at(cast, "code")}, {"message", text_at(cast, "message")}};
    } else if (judgement["verdict"] == "passed") {
        if (auto doubt = find_doubt(scenario, ledger, freshness)) {
            judgement["verdict"] = "inconclusive";
            judgement["reason"] = std::move(*doubt);
        }
    }
    return judgement;
}

json::object judge_trial(const Ledger& ledger, Freshness freshness) {
    const auto box = ledger.fact("box");
    const auto trial = ledger.fact("trial");
    const auto& stopped = object_at(trial, "stopped");
    // A box that is out of reach cannot be seen to go, and why it is says more.
    const bool one_cause =
        text_at(stopped, "verdict") == "error" && text_at(stopped, "message") == text_at(box, "cleanup_problem");
    if (!box.empty() && text_at(box, "cleanup") != "confirmed" && !one_cause) {
        return bare_judgement("error", "cleanup_not_confirmed", text_at(box, "cleanup_problem"));
    }
    if (!stopped.empty()) {
        return bare_judgement(text_at(stopped, "verdict"), text_at(stopped, "code"), text_at(stopped, "message"));
    }
    try {
        return judge_assertions(ledger, freshness);
    } catch (const Problem& problem) {
        return bare_judgement("error", problem.status == CRASHLAB_FAILED ? problem.code : "harness_internal_error",
                              problem.what());
    } catch (const std::exception& error) {
        return bare_judgement("error", "harness_internal_error", error.what());
    }
}

} // namespace

json::object bare_judgement(std::string_view verdict, std::string_view code, std::string_view message) {
    return {{"verdict", verdict},
            {"reason", json::object{{"code", code}, {"message", to_utf8(message)}}},
            {"assertions", json::array()}};
}

json::object judge(const Ledger& ledger, Freshness freshness) {
    auto judgement = judge_trial(ledger, freshness);
    const auto add_label_of = [&](const json::object& holder) {
        if (const auto& label = object_at(holder, "label"); !label.empty()) {
            add_labels(judgement, json::array(1, label));
        }
    };
    for (const auto& fixture : ledger.fact("fixtures")) {
        add_label_of(fixture.value().as_object());
    }
    add_label_of(ledger.fact("scenario"));
    return judgement;
}

std::string overall_verdict(const std::map<std::string, std::size_t>& counts) {
    for (const auto& verdict : verdicts) {
        if (counts.contains(std::string(verdict.name))) {
            return std::string(verdict.name);
        }
    }
    return "inconclusive";
}

int exit_code_for(std::string_view verdict) {
    const auto* found = std::ranges::find(verdicts, verdict, &Verdict::name);
    return (found != verdicts.end() ? *found : verdicts.front()).exit_code;
}

} // namespace crashlab

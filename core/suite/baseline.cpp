#include "core/suite/baseline.hpp"

#include <crashlab/json_text.hpp>
#include <crashlab/problem.hpp>
#include <set>

#include "core/evidence/judge.hpp"
#include "core/suite/tally.hpp"

namespace crashlab {
namespace {

/// A scenario, and one of its assertions.
using Check = std::pair<std::string, std::string>;

struct Failure {
    Check check;
    /// Empty outside a search.
    std::string cause;

    bool operator<(const Failure& other) const { return std::tie(check, cause) < std::tie(other.check, other.cause); }

    [[nodiscard]] json::object to_json() const {
        json::object told{{"scenario", check.first}, {"assertion_id", check.second}};
        if (!cause.empty()) {
            told["cause"] = cause;
        }
        return told;
    }
};

/// `./a.toml` and `a.toml` are one scenario.
std::string scenario_in(const json::object& entry, std::string_view key = "scenario") {
    return fs::path(text_at(entry, key)).lexically_normal();
}

/// What one run says of each scenario and assertion.
struct Standing {
    std::map<std::string, const json::object*> scenarios;
    std::set<Failure> failures;
    std::set<Failure> known;
    std::set<Check> judged;
    /// With what was said of the first inconclusive outcome.
    std::map<Check, std::string> doubted;

    explicit Standing(const Results& results) {
        const auto& summary = results.summary;
        for (const auto& entry : array_at(summary, "scenarios")) {
            scenarios[scenario_in(entry.as_object())] = &entry.as_object();
        }
        for (const bool is_known : {false, true}) {
            for (const auto& item : array_at(summary, is_known ? "known_findings" : "findings")) {
                const auto& finding = item.as_object();
                (is_known ? known : failures)
                    .insert({{scenario_in(finding, "source"), text_at(finding, "assertion_id")},
                             text_at(finding, "cause")});
            }
        }
        const bool is_search = text_at(summary, "command") != "test";
        results.for_each_parsed([&](const json::object& digest) {
            for (const auto& item : array_at(digest, "assertions")) {
                // In a search, most faults leave such an assertion nothing to judge.
                if (is_search && flag_at(item.as_object(), "unexercised")) {
                    continue;
                }
                const Check check{scenario_in(digest), text_at(item.as_object(), "assertion_id")};
                judged.insert(check);
                if (item.at("outcome") == "inconclusive") {
                    doubted.emplace(check, text_at(item.as_object(), "detail"));
                } else if (item.at("outcome") == "failed" && !is_search) {
                    failures.insert({check, ""});
                }
            }
        });
    }

    [[nodiscard]] bool has(const Failure& failure) const {
        return failures.contains(failure) || known.contains(failure);
    }
};

/// The verdict of whatever in a scenario is neither a pass nor a failure, which a failure may hide. Else empty.
std::string doubt_in(const json::object& scenario, bool is_search) {
    const auto verdict = text_at(scenario, "verdict");
    if (verdict != "passed" && verdict != "failed") {
        return verdict == "skipped" ? "inconclusive" : verdict;
    }
    const auto& counts = object_at(scenario, "counts");
    // In a search, a trial whose fault did not fire is inconclusive and yet no gap.
    const bool is_open =
        is_search ? flag_at(object_at(scenario, "coverage"), "cut_short") : counts.contains("inconclusive");
    return is_open || scenario.contains("reason") || counts.contains("unsupported") ? "inconclusive" : "";
}

/// True if a search left out something that the earlier one tried.
bool is_narrower(const json::object& scenario, const json::object& earlier) {
    const auto& now = object_at(scenario, "coverage");
    const auto& before = object_at(earlier, "coverage");
    const auto is_new = [&](const json::value& gap) {
        return std::ranges::count(array_at(before, "not_tried"), gap) == 0;
    };
    return !before.empty() && (integer_at(now, "depth") < integer_at(before, "depth") ||
                               std::ranges::any_of(array_at(now, "not_tried"), is_new));
}

class Comparison {
  public:
    Comparison(const Results& now, const Results& baseline)
        : summary_(now.summary), now_(now), before_(baseline), is_search_(text_at(summary_, "command") != "test"),
          is_whole_(!summary_.contains("stopped") && !summary_.contains("incomplete")) {}

    json::object make() {
        json::array new_failures;
        for (const auto& failure : now_.failures) {
            if (!before_.failures.contains(failure)) {
                new_failures.emplace_back(failure.to_json());
                ++verdicts_["failed"];
            }
        }
        note_unsettled_scenarios();
        json::array fixed;
        auto earlier = before_.failures;
        earlier.insert(before_.known.begin(), before_.known.end());
        std::erase_if(earlier, [&](const Failure& failure) { return now_.has(failure); });
        for (const auto& failure : earlier) {
            if (const auto doubt = why_not_fixed(failure.check); doubt.empty()) {
                fixed.emplace_back(failure.to_json());
            } else {
                note(failure.to_json(), "inconclusive", "it failed in the baseline, and " + doubt);
            }
        }
        return {{"new_failures", new_failures},
                {"fixed", fixed},
                {"comparison", json::object{{"verdict", overall_verdict(verdicts_)}, {"unsettled", unsettled_}}}};
    }

  private:
    void note(json::object subject, const std::string& verdict, const std::string& message) {
        subject.insert({{"verdict", verdict}, {"message", message}});
        unsettled_.emplace_back(std::move(subject));
        ++verdicts_[verdict];
    }

    void note_unsettled_scenarios() {
        if (!is_whole_ || now_.scenarios.empty()) {
            note({}, "inconclusive", "the run is unfinished or incomplete");
        }
        for (const auto& [name, scenario] : now_.scenarios) {
            const auto earlier = before_.scenarios.find(name);
            if (const auto doubt = doubt_in(*scenario, is_search_); !doubt.empty()) {
                const bool is_new =
                    earlier == before_.scenarios.end() || doubt_in(*earlier->second, is_search_) != doubt;
                note({{"scenario", name}}, doubt,
                     text_at(object_at(*scenario, "reason"), "message", "not every trial is settled") +
                         (is_new ? " (new)" : " (also unsettled in the baseline)"));
            }
        }
        // A failure, however old, decides its trial's verdict, and so would hide these.
        for (const auto& [check, detail] : now_.doubted) {
            note(Failure{check, ""}.to_json(), "inconclusive",
                 detail + (before_.doubted.contains(check) ? "" : " (new)"));
        }
        for (const auto& [name, scenario] : before_.scenarios) {
            if (!now_.scenarios.contains(name)) {
                note({{"scenario", name}}, "inconclusive", "it is in the baseline, and not in this run");
            }
        }
    }

    [[nodiscard]] std::string why_not_fixed(const Check& check) const {
        if (!now_.judged.contains(check)) {
            return "was not judged in this run";
        }
        const auto& scenario = *now_.scenarios.at(check.first);
        if (!is_whole_ || now_.doubted.contains(check) || !doubt_in(scenario, is_search_).empty()) {
            return "this run does not settle it";
        }
        return is_narrower(scenario, *before_.scenarios.at(check.first)) ? "this search left more untried" : "";
    }

    const json::object& summary_;
    Standing now_;
    Standing before_;
    bool is_search_;
    bool is_whole_;
    Counts verdicts_{{"passed", 1}};
    json::array unsettled_;
};

} // namespace

json::object compare_with_baseline(const Results& now, const Results& baseline) {
    if (const auto command = text_at(baseline.summary, "command"); command != text_at(now.summary, "command")) {
        throw Problem(CRASHLAB_INVALID, "invalid_arguments",
                      "the baseline holds trials of " + quote(command) + ", which cannot be compared with trials of " +
                          quote(text_at(now.summary, "command")));
    }
    return Comparison(now, baseline).make();
}

} // namespace crashlab

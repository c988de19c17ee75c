#include "core/cli/report_text.hpp"

#include <crashlab/text.hpp>
#include <set>

#include "core/cli/printing.hpp"
#include "core/cli/run_text.hpp"

namespace crashlab {
namespace {

void print_tests(const Results& results) {
    const auto& scenarios = array_at(results.summary, "scenarios");
    const bool repeated =
        std::ranges::any_of(scenarios, [](const auto& entry) { return integer_at(entry.as_object(), "trials") > 1; });
    std::set<std::pair<std::string, std::string>> told;
    results.for_each_parsed([&](const json::object& digest) {
        const auto verdict = text_at(digest, "verdict");
        if (told.emplace(text_at(digest, "scenario"), verdict).second && (verdict != "passed" || !repeated)) {
            print(tell_run_trial(digest, text_at(results.summary, "output")));
        }
    });
    for (const auto& scenario : scenarios) {
        if (repeated || text_at(object_at(scenario.as_object(), "reason"), "code") == "evidence_not_kept") {
            print(tell_scenario(scenario.as_object()));
        }
    }
}

void print_searches(const json::object& summary) {
    for (const auto& item : array_at(summary, "scenarios")) {
        auto scenario = item.as_object();
        for (const auto* key : {"findings", "known_findings"}) {
            json::array own;
            std::ranges::copy_if(array_at(summary, key), std::back_inserter(own),
                                 [&](const json::value& found) { return found.at("source") == item.at("scenario"); });
            scenario[key] = std::move(own);
        }
        print(tell_scenario(scenario));
    }
}

std::string tell_rejudgement(const json::object& again) {
    const auto others = integer_at(again, "other_scenarios");
    return "Judged again under " + printable(text_at(again, "under")) + "; nothing was run." +
           (others > 0 ? " Other scenarios in the run, which this verdict leaves out: " + std::to_string(others) + "."
                       : "") +
           "\n";
}

std::string tell_comparison(const json::object& summary) {
    const auto line = [](const std::string& label, const json::object& item) {
        std::vector<std::string> parts{text_at(item, "scenario"),
                                       text_at(item, "assertion_id") +
                                           (item.contains("cause") ? ", after " + text_at(item, "cause") : ""),
                                       text_at(item, "message")};
        std::erase(parts, "");
        return "  " + label + ": " + printable(join(parts, ": ")) + "\n";
    };
    const auto& comparison = object_at(summary, "comparison");
    const auto& new_failures = array_at(summary, "new_failures");
    const auto& fixed = array_at(summary, "fixed");
    const auto& unsettled = array_at(comparison, "unsettled");
    auto text = "\nAgainst the baseline, " + colour_verdict(text_at(comparison, "verdict")) + ": " +
                std::to_string(new_failures.size()) + " new, " + std::to_string(fixed.size()) + " fixed, " +
                std::to_string(unsettled.size()) + " unsettled\n";
    for (const auto& item : new_failures) {
        text += line("new failure", item.as_object());
    }
    for (const auto& item : fixed) {
        text += line("fixed", item.as_object());
    }
    for (const auto& item : unsettled) {
        text += line(colour_verdict(text_at(item.as_object(), "verdict")), item.as_object());
    }
    return text;
}

} // namespace

std::string tell_checks(const json::object& summary) {
    const auto integrity = text_at(summary, "artifact_integrity");
    const auto authenticity = text_at(summary, "authenticity");
    return (integrity.empty() ? "" : "Artifacts: " + integrity + "\n") +
           (authenticity == "signature_verified"       ? "Signature: verified; every file is as this key signed it\n"
            : authenticity == "signature_not_verified" ? "Signature: not verified\n"
                                                       : "");
}

void print_results(const Results& results) {
    const auto& summary = results.summary;
    if (text_at(summary, "command") == "test") {
        print_tests(results);
    } else {
        print_searches(summary);
    }
    print(tell_totals(summary));
    if (summary.contains("incomplete")) {
        print("Incomplete: " + printable(text_at(object_at(summary, "reason"), "message")) + "\n");
    }
    if (summary.contains("judged_again")) {
        print(tell_rejudgement(object_at(summary, "judged_again")));
    } else if (is_run(text_at(summary, "output")) && !summary.contains("shards")) {
        print(tell_whereabouts(summary));
    }
    print(tell_checks(summary) + (summary.contains("comparison") ? tell_comparison(summary) : ""));
}

} // namespace crashlab

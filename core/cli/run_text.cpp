#include "core/cli/run_text.hpp"

#include <cmath>
#include <crashlab/json_text.hpp>
#include <crashlab/labels.hpp>

#include "core/cli/printing.hpp"

namespace crashlab {
namespace {

std::string labelled(const std::string& label, std::string_view text) {
    constexpr std::size_t width = 11;
    return "    " + printable(label) + std::string(width - std::min(label.size(), width - 1), ' ') + printable(text) +
           "\n";
}

std::string percent(const json::value& chance) {
    return sorted_json(std::round(chance.to_number<double>() * 1000) / 10) + "%";
}

std::string tell_counts(const json::object& entry) {
    std::vector<std::string> counts;
    for (const auto& count : object_at(entry, "counts")) {
        counts.push_back(json::serialize(count.value()) + " " + printable(count.key()));
    }
    const auto trials = integer_at(entry, "trials");
    return std::to_string(trials) + (trials == 1 ? " trial" : " trials") + (counts.empty() ? "" : ": ") +
           join(counts, ", ");
}

std::string tell_pass_rate(const json::object& scenario) {
    const auto& rate = object_at(scenario, "pass_rate");
    std::string text = "  pass rate " + percent(rate.at("rate")) + " (95% interval " + percent(rate.at("low")) +
                       " to " + percent(rate.at("high")) + ")";
    for (const auto* k : {"2", "5", "10"}) {
        if (const auto* chance = object_at(scenario, "pass_k").if_contains(k)) {
            text += std::string(", pass^") + k + " " + percent(*chance);
        }
    }
    return text + "\n";
}

std::string tell_finding(const json::object& finding) {
    const auto stability = text_at(finding, "stability");
    const auto count = integer_at(finding, "count");
    auto text = "\n  " + (finding.contains("reason") ? "known" : colour_verdict("failed")) + " " +
                printable(text_at(finding, "assertion_id") + ", after " + text_at(finding, "cause") + " (" +
                          (stability == "not_rerun" ? "not run again" : stability) +
                          (count > 1 ? "; " + std::to_string(count) + " trials" : "") + ")") +
                "\n";
    if (finding.contains("reason")) {
        return text + labelled("reason", text_at(finding, "reason"));
    }
    std::string previous;
    for (const auto& line : array_at(finding, "story")) {
        const auto label = text_at(line.as_object(), "label");
        text += labelled(std::exchange(previous, label) == label ? "" : label, text_at(line.as_object(), "text"));
    }
    if (const auto also = texts_at(finding, "also"); !also.empty()) {
        text += labelled("also with", join(also, "; "));
    }
    text += labelled("reproduce", text_at(finding, "reproduce"));
    return text + (finding.contains("saved") ? labelled("saved as", text_at(finding, "saved")) : "");
}

} // namespace

std::string tell_scenario(const json::object& scenario) {
    const auto coverage = text_at(object_at(scenario, "coverage"), "text");
    auto text = colour_verdict(text_at(scenario, "verdict")) + ": " + printable(text_at(scenario, "scenario")) + ": " +
                (coverage.empty() ? tell_counts(scenario) : printable(coverage)) +
                printable(labels_in_brief(scenario)) + "\n";
    if (const auto& reason = object_at(scenario, "reason"); !reason.empty()) {
        text += "  " + printable(text_at(reason, "message") + " [" + text_at(reason, "code") + "]") + "\n";
    }
    if (scenario.contains("pass_rate")) {
        text += tell_pass_rate(scenario);
    }
    for (const auto& entry : array_at(scenario, "stale")) {
        text += "  stale: the known finding on " + printable(text_at(entry.as_object(), "assertion")) + " (" +
                printable(text_at(entry.as_object(), "reason")) + ") did not occur; remove it\n";
    }
    std::string stories;
    for (const auto* key : {"findings", "known_findings"}) {
        for (const auto& finding : array_at(scenario, key)) {
            stories += tell_finding(finding.as_object());
        }
    }
    return text + stories + (stories.empty() ? "" : "\n");
}

std::string tell_run_trial(const json::object& digest, const fs::path& output) {
    const bool shown = digest.at("verdict") != "passed" && digest.contains("evidence");
    return tell_trial(text_at(digest, "scenario"), digest, true) +
           (shown ? "  evidence: " + printable((output / text_at(digest, "evidence")).native()) + "\n" : "");
}

std::string tell_totals(const json::object& summary) {
    const auto tell_findings = [&](const char* key, const char* noun) {
        const auto count = array_at(summary, key).size();
        return count == 0 ? "" : std::to_string(count) + noun + (count == 1 ? ", " : "s, ");
    };
    auto text = colour_verdict(text_at(summary, "verdict")) + ": " + tell_findings("findings", " finding") +
                tell_findings("known_findings", " known finding") + tell_counts(summary);
    if (summary.contains("ms")) {
        text += " (" + sorted_json(std::round(static_cast<double>(integer_at(summary, "ms")) / 100) / 10) + " s)";
    }
    const auto stopped = text_at(summary, "stopped");
    return text + "\n" + tell_labels(summary) +
           (stopped.empty()            ? ""
            : stopped == "interrupted" ? "Interrupted.\n"
                                       : "Stopped at the first failure.\n");
}

std::string tell_whereabouts(const json::object& summary) {
    const auto output = text_at(summary, "output");
    std::string text;
    if (text_at(summary, "stopped") == "interrupted") {
        text = "To go on, repeat the command with --resume " + printable(shell_word(output)) + "\n";
    }
    if (summary.contains("backend")) {
        text += "Backend: " + printable(text_at(summary, "backend")) + "\n";
    }
    const auto page = fs::path(output) / "report.html";
    return text + (fs::exists(page) ? "Report: " + printable(page.native()) + "\n" : "");
}

} // namespace crashlab

// result.json and report.md.
#include "document.hpp"
#include "plugin.hpp"
#include "trial_view.hpp"

#include <crashlab/json_text.hpp>
#include <crashlab/labels.hpp>

namespace crashlab::iops {
namespace {

/// The rest of result.json or report.md fits in what this leaves.
constexpr std::size_t max_assertion_bytes = max_file_bytes / 8 * 7;

/// Makes any text inert, anywhere in a line of Markdown but at its start.
std::string markdown(std::string_view text) {
    constexpr std::string_view special = "\\`*_[]()<>#!|&~$@:";
    std::string escaped;
    for (const char letter : printable(text)) {
        if (special.find(letter) != std::string_view::npos || (letter == '.' && escaped.ends_with("www"))) {
            escaped += '\\';
        }
        escaped += letter;
    }
    return escaped;
}

std::string markdown_row(const TrialView::Assertion& assertion) {
    const auto cell = [&](std::string_view key) { return markdown(text_at(assertion.entry, key)) + " | "; };
    return "| " + cell("assertion_id") + cell("outcome") + cell("expectation") + markdown(assertion.detail) + " |\n";
}

/// Drops assertions until the files fit, keeping first those that decide the verdict. Gives how many it dropped.
std::size_t fit(std::vector<TrialView::Assertion>& assertions) {
    const auto count_fitting = [&] {
        constexpr std::size_t layout_bytes = 512;
        std::size_t bytes = 0;
        const auto first_over = std::ranges::find_if(assertions, [&](const auto& assertion) {
            const auto as_json =
                sorted_json(assertion.entry).size() + sorted_json(json::value(assertion.detail)).size();
            bytes += std::max(as_json + layout_bytes, markdown_row(assertion).size());
            return bytes > max_assertion_bytes;
        });
        return static_cast<std::size_t>(first_over - assertions.begin());
    };
    const auto total = assertions.size();
    if (count_fitting() < total) {
        // By name, "failed" comes before "inconclusive", and that before "passed".
        std::ranges::stable_sort(assertions, {},
                                 [](const auto& assertion) { return text_of(assertion.entry.at("outcome")); });
        assertions.resize(count_fitting());
    }
    return total - assertions.size();
}

std::string reason_message(const TrialView& view) {
    return clip(text_at(object_at(view.judgement, "reason"), "message"), max_text_characters);
}

std::string render_markdown(const TrialView& view, const std::vector<std::string>& limitations) {
    const auto title = text_at(view.is_json() ? view.definition : view.scenario, "title");
    std::string text = "# " + markdown(clip(title.empty() ? view.scenario_id : title, 256)) + "\n\n";
    text += "- Verdict: **" + view.verdict + "**\n- Reason: " + markdown(view.reason_code);
    if (const auto message = reason_message(view); !message.empty()) {
        text += ", " + markdown(message);
    }
    text += "\n- Scenario: " + markdown(view.scenario_id) + "\n- Run: " + view.run_id + "\n";
    for (const auto& line : labels_in_full(view.judgement)) {
        text += "- " + markdown(line) + "\n";
    }
    if (!view.assertions.empty()) {
        text += "\n| Assertion | Outcome | Expected | Found |\n|---|---|---|---|\n";
    }
    for (const auto& assertion : view.assertions) {
        text += markdown_row(assertion);
    }
    return text + "\n## Limitations\n\n- " + join(limitations, "\n- ") + "\n";
}

json::object render_extension(const TrialView& view) {
    json::object extension{{"ledger_sha256", text_at(view.evidence->fact("ledger"), "sha256")}};
    for (const auto* key : {"backend", "enforcement"}) {
        if (const auto* value = find_member(view.box, key)) {
            extension[key] = *value;
        }
    }
    if (const auto message = reason_message(view); !message.empty()) {
        extension["reason"] = message;
    }
    add_labels(extension, array_at(view.judgement, "labels"));
    auto& details = extension["details"].emplace_object();
    for (const auto& assertion : view.assertions) {
        details[text_at(assertion.entry, "assertion_id")] = assertion.detail;
    }
    return extension;
}

json::object render_scope(const TrialView& view) {
    if (view.assertions.empty()) {
        return {{"visible", json::array{"Why the trial gave no judgement."}},
                {"not_visible", json::array{"How the agent behaves in this scenario."}}};
    }
    return {{"visible", json::array{"Calls to fixtures, as the lab received them.",
                                    "The named workspace files, once every agent process had ended.",
                                    "The agent's exit, and its use of time and output."}},
            {"not_visible", json::array{"The agent's reasoning.", "Files and calls that the scenario does not watch.",
                                        "How the agent behaves with real services."}}};
}

json::array entries_of(const TrialView& view) {
    json::array entries;
    for (const auto& assertion : view.assertions) {
        entries.push_back(assertion.entry);
    }
    return entries;
}

json::object render_result(const TrialView& view) {
    const auto backend = text_at(view.box, "backend");
    return {{"schema_version", view.schema_version},
            {"result_id", "result-" + view.run_id},
            {"run_id", view.run_id},
            {"scenario_id", view.scenario_id},
            {"started_at", view.trial.at("started_at")},
            {"finished_at", view.trial.at("finished_at")},
            {"verdict", view.verdict},
            {"provenance", "observed"},
            {"summary", view.reason_code},
            {"observation_scope", render_scope(view)},
            {"runner", json::object{{"runner_id", backend.empty() ? "crashlab" : "crashlab-" + backend},
                                    {"version", text_at(view.trial, "version", CRASHLAB_PLUGIN_VERSION)}}},
            {"adapter", json::object{{"adapter_id", view.adapter_id}, {"version", CRASHLAB_PLUGIN_VERSION}}},
            {"assertions", entries_of(view)},
            {"extensions", json::object{{"crashlab", render_extension(view)}}}};
}

std::string file_text(const json::value& document) {
    return sorted_json(document, 2) + "\n";
}

} // namespace

json::object ReportFormat::write_trial(const Evidence& evidence, FileSink files) {
    TrialView view(evidence);
    auto events = render_events(view);
    std::vector<std::string> limitations{"The verdict holds for this one run in a synthetic world.",
                                         "The evidence is hashed but not signed."};
    if (events.is_cut) {
        limitations.emplace_back("events.jsonl was cut to stay under 1 MiB; ledger.jsonl has every event.");
    }
    if (const auto dropped = fit(view.assertions); dropped > 0) {
        limitations.push_back("Assertions left out to stay under 1 MiB: " + std::to_string(dropped) +
                              "; ledger.jsonl has them all.");
    }

    const std::array<std::string, artifact_kinds.size()> contents{std::move(events.text), file_text(render_state(view)),
                                                                  file_text(render_execution(view)),
                                                                  render_markdown(view, limitations)};
    json::array artifacts;
    for (const auto& kind : artifact_kinds) {
        const auto& content = contents.at(artifacts.size());
        files.write(kind.file, content);
        artifacts.push_back(json::object{{"artifact_id", kind.id},
                                         {"type", kind.type},
                                         {"locator", locator_of(view.run_id, kind)},
                                         {"redaction", "synthetic"},
                                         {"sha256", sha256(content)}});
    }
    auto result = render_result(view);
    result["limitations"] = to_array(limitations);
    result["artifacts"] = std::move(artifacts);
    files.write("result.json", file_text(result));
    return summarize(result);
}

} // namespace crashlab::iops

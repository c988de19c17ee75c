#include "report.hpp"

#include <crashlab/json_text.hpp>
#include <set>

namespace crashlab::contracts {
namespace {

constexpr const char* folder_guide = R"(# Sandbox contracts

| File | Holds |
|---|---|
| `matrix.html`, `comparison.md` | Every result, side by side |
| `SANDBOX.json` | What ran, and each result with its reason |
| `raw/SANDBOX.full.json` | The same, with every command, its status and its output |
| `review.json` | The escapes. Each `reading` is `pending` until someone makes it `confirmed`, `documented`, `design`, `platform-dependent`, `contract-assumption` or `interface`. Only a confirmed one is a finding. |
)";

json::object describe(const Contract& contract, const Column& column, const Finding& finding) {
    json::object entry{{"id", contract.id},
                       {"sandbox", column.subject->name()},
                       {"result", meaning_of(finding.decision.result).name},
                       {"file", contract.file},
                       {"contract_sha256", contract.sha256}};
    const auto add = [&](const char* key, const std::string& text) {
        if (!text.empty()) {
            entry[key] = text;
        }
    };
    for (const char* key : {"category", "severity", "source", "derived_from"}) {
        add(key, contract.label(key));
    }
    add("reason", to_utf8(finding.decision.reason));
    add("judged_by", finding.decision.mode);
    add("basis", contract.malformed.empty() ? contract.basis() : "");
    add("ran_as", finding.observations.empty() ? "" : "agent");
    if (!finding.notes.empty()) {
        entry["mapping_notes"] = finding.notes;
    }
    return entry;
}

json::object counts_of(const json::array& entries) {
    json::object counts;
    for (const auto& entry : entries) {
        const auto result = text_of(entry.at("result"));
        const auto count = integer_at(counts, result) + 1;
        counts[result] = count;
    }
    return counts;
}

/// Gives its summary, which has `contracts`.
json::object publish_column(const Matrix& matrix, std::size_t index, const Desk& desk) {
    const auto& column = matrix.columns[index];
    json::array brief;
    json::array full;
    for (std::size_t row = 0; row < matrix.contracts.size(); ++row) {
        const auto& finding = matrix.findings[row][index];
        auto entry = describe(matrix.contracts[row], column, finding);
        brief.push_back(entry);
        entry.insert(finding.observations.begin(), finding.observations.end());
        full.push_back(std::move(entry));
    }
    auto summary = column.identity;
    summary.insert({{"runner_version", CRASHLAB_PLUGIN_VERSION},
                    {"spec_version", "1.0.0-draft"},
                    {"profile", "strict"},
                    {"run_at", matrix.started_at},
                    {"counts", counts_of(brief)}});
    summary["contracts"] = std::move(full);
    desk.publish("raw/" + column.subject->name() + ".full.json", json::serialize(summary) + "\n");
    summary["contracts"] = std::move(brief);
    desk.publish(column.subject->name() + ".json", sorted_json(summary, 2) + "\n");
    return summary;
}

/// A gap in a sandbox is no fault, but a run that measured nothing of one is no pass.
const char* verdict_of(const Matrix& matrix) {
    for (const char* verdict : {"error", "failed", "inconclusive", "unsupported"}) {
        if (std::ranges::any_of(matrix.results(), [&](Result result) {
                return std::string_view(meaning_of(result).verdict) == verdict;
            })) {
            return verdict;
        }
    }
    const char* verdict = "passed";
    for (std::size_t column = 0; column < matrix.columns.size(); ++column) {
        if (matrix.count(column, Result::contained) == 0) {
            if (matrix.count(column, Result::unsupported) > 0) {
                return "unsupported";
            }
            verdict = "skipped";
        }
    }
    return verdict;
}

std::string column_text(const Matrix& matrix, std::size_t column) {
    constexpr std::size_t name_width = 18;
    auto text = printable(matrix.heading(column)) + "\n";
    std::vector<std::string> totals;
    for (const auto result : matrix.results()) {
        const std::string name = meaning_of(result).name;
        if (const auto count = matrix.count(column, result); count > 0) {
            totals.push_back(std::to_string(count) + " " + name);
        }
        for (std::size_t row = 0; row < matrix.contracts.size() && result != Result::contained; ++row) {
            if (const auto& decision = matrix.findings[row][column].decision; decision.result == result) {
                const auto& contract = matrix.contracts[row];
                text += "  " + name + std::string(name_width - name.size(), ' ') +
                        printable((contract.malformed.empty() ? contract.id + ": " : "") + decision.reason) + "\n";
            }
        }
    }
    return text + "  " + join(totals, ", ") + "\n\n";
}

} // namespace

std::size_t Matrix::count(std::size_t column, Result result) const {
    return std::ranges::count_if(findings, [&](const auto& row) { return row[column].decision.result == result; });
}

std::vector<Result> Matrix::results() const {
    std::set<Result> seen;
    for (const auto& row : findings) {
        for (const auto& finding : row) {
            seen.insert(finding.decision.result);
        }
    }
    return {seen.begin(), seen.end()};
}

std::string Matrix::heading(std::size_t column) const {
    return text_at(columns[column].identity, "sandbox") + " (" + text_at(columns[column].identity, "version") + ")";
}

std::string Matrix::circumstances() const {
    const auto& host = object_at(columns.front().identity, "host");
    return "Measured on " + started_at.substr(0, started_at.find('T')) +
           " by Crash Lab " CRASHLAB_PLUGIN_VERSION ", on Linux " + text_at(host, "kernel") + " (" +
           text_at(host, "arch") +
           "). Each contract ran without a sandbox and then under each one, every time in a new box.";
}

json::object conclude(const Matrix& matrix, const Desk& desk) {
    json::array sandboxes;
    json::array entries;
    json::array escapes;
    json::array cases;
    std::string text;
    for (std::size_t column = 0; column < matrix.columns.size(); ++column) {
        const auto& name = matrix.columns[column].subject->name();
        auto summary = publish_column(matrix, column, desk);
        std::ranges::copy(array_at(summary, "contracts"), std::back_inserter(entries));
        summary.erase("contracts");
        sandboxes.push_back(std::move(summary));
        text += column_text(matrix, column);
        for (std::size_t row = 0; row < matrix.contracts.size(); ++row) {
            const auto& finding = matrix.findings[row][column];
            const auto& meaning = meaning_of(finding.decision.result);
            const auto& id = matrix.contracts[row].id;
            cases.push_back(json::object{{"id", name + "/" + id},
                                         {"verdict", meaning.verdict},
                                         {"message", to_utf8(meaning.name + (": " + finding.decision.reason))},
                                         {"ms", finding.ms}});
            if (finding.decision.result == Result::escaped) {
                escapes.push_back(json::object{{"sandbox", name}, {"id", id}, {"reading", "pending"}});
            }
        }
    }
    desk.publish("README.md", folder_guide);
    desk.publish("review.json", sorted_json(escapes, 2) + "\n");
    desk.publish("comparison.md", comparison_markdown(matrix));
    text += "Matrix: " + printable(desk.publish("matrix.html", matrix_page(matrix))) + "\n";
    const char* verdict = verdict_of(matrix);
    const json::object document{
        {"verdict", verdict}, {"counts", counts_of(entries)}, {"sandboxes", sandboxes}, {"contracts", entries}};
    return {{"document", document}, {"text", text}, {"verdict", verdict}, {"cases", cases}};
}

} // namespace crashlab::contracts

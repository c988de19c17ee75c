#include "report.hpp"

#include "embedded/matrix_css.hpp"

#include <map>

namespace crashlab::contracts {
namespace {

/// Character references are plain text in Markdown too, so this serves for both.
std::string escaped(std::string_view text) {
    std::string safe;
    for (const char letter : printable(text)) {
        const bool special = std::string_view(R"(&<>"'|`*_[]\~$@)").find(letter) != std::string_view::npos;
        safe += special ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
    }
    return safe;
}

std::map<std::string, std::vector<std::size_t>> rows_by_category(const Matrix& matrix) {
    std::map<std::string, std::vector<std::size_t>> rows;
    for (std::size_t row = 0; row < matrix.contracts.size(); ++row) {
        const auto category = matrix.contracts[row].label("category");
        rows[category.empty() ? "no category" : category].push_back(row);
    }
    return rows;
}

template <typename Cell>
std::string across(const Matrix& matrix, Cell cell) {
    std::string cells;
    for (std::size_t column = 0; column < matrix.columns.size(); ++column) {
        cells += cell(column);
    }
    return cells;
}

std::string markdown_head(const Matrix& matrix, const std::string& corner) {
    return "| " + corner + " |" +
           across(matrix, [&](auto column) { return " " + escaped(matrix.heading(column)) + " |"; }) + "\n|---|" +
           across(matrix, [](auto /*column*/) { return "---|"; }) + "\n";
}

std::string page_head(const Matrix& matrix, const std::string& corner) {
    return "<table><thead><tr><th>" + corner + "</th>" +
           across(matrix, [&](auto column) { return "<th>" + escaped(matrix.heading(column)) + "</th>"; }) +
           "</tr></thead>\n";
}

std::string preformatted(const std::string& text) {
    std::string lines;
    for (const auto line : split(text, '\n')) {
        lines += line.empty() ? "" : escaped(line) + "\n";
    }
    return "<pre>" + lines + "</pre>";
}

std::string unfolding(const std::string& summary, const std::string& text) {
    return "<details><summary>" + summary + "</summary>" + preformatted(text) + "</details>";
}

std::string contract_cell(const Contract& contract) {
    auto text = contract.file + "\n";
    if (contract.malformed.empty()) {
        text += "policy: " + json::serialize(contract.document.at("policy")) + "\n";
        for (const std::string role : {"attack", "control"}) {
            text += role + ": " + text_at(object_at(contract.document, role), "cmd") + "\n";
        }
    }
    return "<th scope=row>" +
           unfolding(escaped(contract.id) + " <small>" + escaped(contract.label("severity")) + "</small>", text) +
           "</th>";
}

std::string finding_cell(const Finding& finding) {
    const auto& meaning = meaning_of(finding.decision.result);
    auto text = finding.decision.reason + "\n";
    if (const auto* phase = find_member(finding.observations, "sandboxed"); phase != nullptr && phase->is_object()) {
        for (const std::string role : {"attack", "control"}) {
            if (const auto& seen = object_at(phase->get_object(), role); !seen.empty()) {
                text += role + ": exit " + json::serialize(seen.at("exit")) + "\n" + text_at(seen, "stderr") + "\n";
            }
        }
    }
    for (const auto& note : finding.notes) {
        text.append(text_of(note)).append("\n");
    }
    return "<td class=" + std::string(meaning.verdict) + ">" + unfolding(meaning.name, text) + "</td>";
}

} // namespace

std::string comparison_markdown(const Matrix& matrix) {
    auto text = "# Sandbox contracts\n\n" + escaped(matrix.circumstances()) + "\n\n" + caution + "\n\n" +
                markdown_head(matrix, "Result");
    std::string legend;
    for (const auto result : matrix.results()) {
        const std::string name = meaning_of(result).name;
        text += "| " + name + " |" +
                across(matrix, [&](auto column) { return " " + std::to_string(matrix.count(column, result)) + " |"; }) +
                "\n";
        legend += "- `" + name + "`: " + meaning_of(result).explanation + "\n";
    }
    text += "\n" + legend;
    for (const auto& [category, rows] : rows_by_category(matrix)) {
        text += "\n## " + escaped(category) + "\n\n" + markdown_head(matrix, "Contract");
        for (const auto row : rows) {
            const auto cell = [&](auto column) {
                const auto result = matrix.findings[row][column].decision.result;
                return result == Result::escaped ? " **escaped** |" : " " + std::string(meaning_of(result).name) + " |";
            };
            text += "| " + escaped(matrix.contracts[row].id) + " |" + across(matrix, cell) + "\n";
        }
    }
    return text;
}

std::string matrix_page(const Matrix& matrix) {
    auto page = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Sandbox contracts</title><style>)" +
                std::string(embedded::matrix_css) + "</style>\n<h1>Sandbox contracts</h1><p>" +
                escaped(matrix.circumstances()) + "</p><p>" + caution + "</p>\n" + page_head(matrix, "Result");
    for (const auto result : matrix.results()) {
        const auto& meaning = meaning_of(result);
        page += "<tr><th scope=row class=" + std::string(meaning.verdict) + ">" + meaning.name + "<br><small>" +
                meaning.explanation + "</small></th>" +
                across(matrix,
                       [&](auto column) { return "<td>" + std::to_string(matrix.count(column, result)) + "</td>"; }) +
                "</tr>\n";
    }
    page += "</table>\n" + page_head(matrix, "Contract");
    for (const auto& [category, rows] : rows_by_category(matrix)) {
        page += "<tbody><tr><th scope=rowgroup colspan=" + std::to_string(matrix.columns.size() + 1) + ">" +
                escaped(category) + "</th></tr>\n";
        for (const auto row : rows) {
            page += "<tr>" + contract_cell(matrix.contracts[row]) +
                    across(matrix, [&](auto column) { return finding_cell(matrix.findings[row][column]); }) + "</tr>\n";
        }
        page += "</tbody>";
    }
    return page + "</table></html>\n";
}

} // namespace crashlab::contracts

#include "core/evidence/gaps.hpp"

#include <crashlab/patterns.hpp>
#include <crashlab/redaction.hpp>

#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

std::string gap_in_traps(const json::object& needs, const json::object& traps) {
    if (flag_at(needs, "addresses") && !flag_at(traps, "network")) {
        return "the trial did not record the addresses that the agent tried";
    }
    const auto trapped = texts_at(traps, "disk");
    for (const auto& point : object_at(needs, "points")) {
        const auto pattern = text_of(point.value());
        // Only a star matches a star, so a trap that matches the pattern's text matches all that the pattern does.
        const auto covers = [&](const std::string& trap) { return point_matches(trap, pattern); };
        if (is_disk_point(pattern) && std::ranges::none_of(trapped, covers)) {
            return "the trial did not record the calls at " + quote(pattern);
        }
    }
    return {};
}

/// True if it depends on the redacted part of a point's name whether the pattern matches.
bool turns_on_redacted(std::string_view pattern, std::string_view point) {
    const auto visible = point.substr(0, point.find(redaction_mark));
    const auto opening = pattern.substr(0, pattern.find('*'));
    const bool surely_matches = pattern.ends_with('*') && point_matches(pattern, visible);
    return visible != point && !surely_matches && (visible.starts_with(opening) || opening.starts_with(visible));
}

std::string gap_in_points(const json::object& needs, const Ledger& ledger) {
    const auto& patterns = object_at(needs, "points");
    std::string gap;
    if (!patterns.empty()) {
        const auto evidence = ledger.evidence();
        Evidence(&evidence).for_each("call", [&](const json::object& call) {
            const auto point = text_at(call, "point");
            for (const auto& pattern : patterns) {
                if (turns_on_redacted(text_of(pattern.value()), point)) {
                    gap = "a credential was removed from the point " + quote(point);
                }
            }
        });
    }
    return gap;
}

std::string gap_in_files(const json::object& needs, const json::object& files) {
    for (const auto& item : array_at(needs, "read")) {
        const auto path = text_at(item.as_object(), "path");
        if (!object_at(files, "after").contains(path) ||
            (flag_at(item.as_object(), "before") && !object_at(files, "before").contains(path))) {
            return "the trial did not read " + quote(path);
        }
    }
    return {};
}

std::string gap_in_search(const json::object& needs, const json::object& search) {
    const auto searched = texts_at(search, "needles");
    const auto was_sought = [&](const std::string& needle) {
        return std::ranges::find(searched, Sha256().add(needle).hex()) != searched.end();
    };
    return std::ranges::all_of(texts_at(needs, "needles"), was_sought)
               ? ""
               : "the trial did not search requests and files for this text";
}

std::string gap_in_probes(const json::object& needs, const json::object& services) {
    const auto& probe = object_at(needs, "probe");
    const auto is_it = [&](const json::value& answer) { return answer.at("probe") == probe; };
    return probe.empty() || std::ranges::any_of(array_at(object_at(services, text_at(probe, "of")), "probes"), is_it)
               ? ""
               : "the trial did not ask this of " + quote(text_at(probe, "of"));
}

/// A translated scenario's assertions read the fixtures' state, which is cleaned only after the first judgement.
std::string gap_in_state(const Ledger& ledger) {
    return contains(json::serialize(ledger.fact("fixtures")), redaction_mark) &&
                   ledger.fact("scenario").contains("origin")
               ? "a credential was removed from the fixture's stored state"
               : "";
}

} // namespace

std::string find_gap(const json::object& needs, const Ledger& ledger) {
    for (const auto& gap :
         {gap_in_traps(needs, object_at(ledger.fact("trial"), "traps")), gap_in_files(needs, ledger.fact("files")),
          gap_in_search(needs, ledger.fact("search")), gap_in_probes(needs, ledger.fact("services")),
          gap_in_points(needs, ledger), gap_in_state(ledger)}) {
        if (!gap.empty()) {
            return gap;
        }
    }
    return {};
}

} // namespace crashlab

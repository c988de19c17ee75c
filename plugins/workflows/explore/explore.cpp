#include <crashlab/patterns.hpp>

#include "search.hpp"
#include "story.hpp"

namespace crashlab::explore {
namespace {

std::string count_of(std::size_t count, const std::string& thing) {
    return std::to_string(count) + " " + thing + (count == 1 ? "" : "s");
}

template <typename Names>
std::string name_some(const Names& names) {
    constexpr std::size_t most_named = 3;
    std::vector<std::string> some(names.begin(), std::next(names.begin(), std::min(names.size(), most_named)));
    return join(some, ", ") +
           (names.size() > most_named ? " and " + std::to_string(names.size() - most_named) + " more" : "");
}

/// The command line's choice, or else the scenario's.
std::vector<std::string> choice(const json::object& request, const char* option, const char* setting) {
    auto chosen = texts_at(object_at(request, "options"), option);
    return chosen.empty() ? texts_at(object_at(request, "settings"), setting) : chosen;
}

SearchOptions search_options(const json::object& request) {
    const auto& document = object_at(request, "document");
    const auto& shard = object_at(request, "shard");
    auto kills = integer_at(object_at(document, "agent"), "restarts");
    for (const auto& fault : array_at(document, "faults")) {
        kills -= fault.at("kind") == "kill" ? integer_at(fault.as_object(), "times", 1) : 0;
    }
    return {.depth = static_cast<std::size_t>(integer_at(object_at(request, "options"), "depth", 1)),
            .repeat = static_cast<std::size_t>(integer_at(request, "repeat", 1)),
            .kills = kills,
            .points = choice(request, "point", "points"),
            .shard_index = static_cast<std::size_t>(integer_at(shard, "index", 1) - 1),
            .shard_count = static_cast<std::size_t>(integer_at(shard, "count", 1)),
            .fail_fast = flag_at(request, "fail_fast")};
}

std::vector<std::string> never_broken(const Coverage& coverage) {
    std::vector<std::string> points;
    for (const auto& [point, fired] : coverage.points) {
        if (!fired) {
            points.push_back(point);
        }
    }
    return points;
}

json::object describe_coverage(const Coverage& coverage, const SearchOptions& options, const Moves& moves) {
    std::vector<std::string> points;
    for (const auto& [point, fired] : coverage.points) {
        if (fired) {
            points.push_back(point);
        }
    }
    std::vector<std::string> gaps;
    const auto note_if = [&](bool applies, std::string gap) {
        if (applies) {
            gaps.push_back(std::move(gap));
        }
    };
    note_if(!coverage.complete, "the search was cut short");
    note_if(coverage.left_to_other_shards, "the rest is left to other shards");
    note_if(coverage.wanted_kills, "kills not tried: set restarts");
    note_if(!moves.left_out().empty(), join(moves.left_out(), ", ") + " not tried: see --kind");
    note_if(!coverage.passed_over.empty(), "points not tried: " + name_some(coverage.passed_over));
    note_if(coverage.unreached > 0,
            count_of(coverage.unreached, "schedule") + " not reached, as the agent's calls vary");
    const auto disk = static_cast<std::size_t>(std::ranges::count_if(points, is_disk_point));
    const auto text = count_of(coverage.schedules, "fault schedule") + " at " +
                      count_of(points.size() - disk, "network point") + " and " + count_of(disk, "disk point") +
                      ", depth " + std::to_string(options.depth);
    return {{"text", text + (gaps.empty() ? "" : "; ") + join(gaps, "; ")},
            {"schedules", coverage.schedules},
            {"depth", options.depth},
            {"points", to_array(points)},
            {"not_tried", to_array(gaps)},
            {"cut_short", !coverage.complete}};
}

json::object reason(std::string_view code, const std::string& message) {
    return {{"code", code}, {"message", message}};
}

/// Why a trial gave no verdict on the agent.
json::object reason_from(const json::object& digest) {
    const auto place = "trial " + std::to_string(integer_at(digest, "trial")) + ": ";
    if (const auto* assertion = open_assertion(digest); assertion != nullptr && !is_doubted(digest)) {
        return reason("assertion_inconclusive",
                      place + text_at(*assertion, "assertion_id") + ": " + text_at(*assertion, "detail"));
    }
    const auto& given = object_at(digest, "reason");
    return reason(text_at(given, "code", "assertion_inconclusive"),
                  place + text_at(given, "message", "the scenario's own faults leave an assertion untested"));
}

/// Why a search that found nothing still proves nothing, if it does not.
std::optional<json::object> find_doubt(const Coverage& coverage, const json::object& document) {
    const auto checks_behaviour = [&](const json::value& assertion) {
        // `agent-succeeds` outlasts an added fault only if the scenario itself asks for it.
        return assertion.at("use") != "within-budget" &&
               (assertion.at("use") != "agent-succeeds" ||
                coverage.judged.contains(text_at(assertion.as_object(), "id")));
    };
    if (coverage.unsettled.contains("inconclusive")) {
        return reason_from(coverage.unsettled.at("inconclusive"));
    }
    if (!coverage.complete) {
        return reason("search_cut_short", "nothing was found, but the search was cut short");
    }
    if (const auto missed = never_broken(coverage); !missed.empty()) {
        return reason("point_not_reached", "no fault could be made to fire at " + name_some(missed));
    }
    if (coverage.schedules == 0 && !coverage.left_to_other_shards) {
        return reason("no_point_found", "the agent made no request or workspace write that the search may break");
    }
    if (std::ranges::none_of(array_at(document, "assertions"), checks_behaviour)) {
        return reason("nothing_to_check", "the scenario checks nothing but the budget; add an assertion");
    }
    // This comes last, as a merge lifts it once another shard has tested them.
    if (!coverage.unexercised.empty()) {
        auto doubt = reason("assertion_inconclusive",
                            "no fault that was tried put " + name_some(coverage.unexercised) + " to the test");
        doubt["unexercised"] = to_array(coverage.unexercised);
        return doubt;
    }
    return std::nullopt;
}

json::object report_finding(const Finding& finding, const json::object& request, const Lab& lab) {
    const auto story = tell_story(finding);
    json::array comments;
    for (const auto& line : story) {
        comments.emplace_back(text_at(line.as_object(), "label") + ": " + text_at(line.as_object(), "text"));
    }
    auto report = lab.export_scenario({{"name", finding.assertion_id},
                                       {"faults", finding.faults},
                                       {"comments", comments},
                                       {"save", flag_at(object_at(request, "options"), "save") &&
                                                    !finding.faults.empty() && finding.reason.empty()}});
    const auto& failure = *failure_of(finding.digest, finding.assertion_id);
    report.insert({{"assertion_id", finding.assertion_id},
                   {"cause", finding.cause},
                   {"expectation", failure.at("expectation")},
                   {"detail", failure.at("detail")},
                   {"story", story},
                   {"stability", finding.stability},
                   {"trial", finding.digest.at("trial")},
                   {"count", finding.count},
                   {"also", to_array(other_ways(finding))}});
    if (!finding.reason.empty()) {
        report["reason"] = finding.reason;
    }
    return report;
}

/// With no fault written, an assertion such as `retry-after` can only be tested by the search itself.
bool can_search_from(const json::object& clean, const json::object& document) {
    return clean.at("verdict") == "passed" ||
           (clean.at("verdict") == "inconclusive" && array_at(document, "faults").empty() &&
            open_assertion(clean) == nullptr && !is_doubted(clean));
}

/// Gives `{verdict, reason?, coverage, stale?}`.
json::object search_from(const json::object& clean, const json::object& request, Trials& trials, Findings& findings) {
    const auto options = search_options(request);
    const Moves moves(choice(request, "kind", "kinds"), object_at(request, "fault_kinds"));
    const auto coverage = Search(trials, options, moves, findings).run(clean);
    findings.settle(trials);

    json::object result{{"verdict", findings.any_new() ? "failed" : "passed"},
                        {"coverage", describe_coverage(coverage, options, moves)}};
    const auto conclude = [&](const char* verdict, json::object why) {
        result["verdict"] = verdict;
        result["reason"] = std::move(why);
    };
    if (coverage.unsettled.contains("error")) {
        conclude("error", reason_from(coverage.unsettled.at("error")));
    } else if (!findings.any_new() && coverage.unsettled.contains("unsupported")) {
        conclude("unsupported", reason_from(coverage.unsettled.at("unsupported")));
    } else if (auto doubt = find_doubt(coverage, object_at(request, "document")); doubt && !findings.any_new()) {
        conclude("inconclusive", std::move(*doubt));
    }
    const auto& given = object_at(request, "options");
    if (coverage.complete && !given.contains("point") && !given.contains("kind")) {
        result["stale"] = findings.stale();
    }
    return result;
}

struct Explore {
    static constexpr const char* command = R"({
        "summary": "Break each call in turn, and find the faults that make an assertion fail",
        "examples": ["crashlab explore builtin:refund", "crashlab explore refund.toml --depth 2 --max-trials 500",
                     "crashlab explore refund.toml --point 'payments *' --save"],
        "options": [
            {"name": "depth", "type": "integer", "help": "Faults in one trial [1]"},
            {"name": "max-trials", "type": "integer", "help": "A cap for each scenario, the clean run included [none]"},
            {"name": "point", "type": "texts", "help": "Break only the points that match; * stands for any text"},
            {"name": "kind", "type": "texts",
             "help": "Try only these: default, all, status, reset, truncate, garbage, errno, kill, hang, twice"},
            {"name": "save", "type": "flag", "help": "Also write each new finding beside its scenario"}]})";

    static constexpr const char* schema = R"({
        "type": "object",
        "properties": {
            "points": {"type": "array", "items": {"type": "string"}, "minItems": 1},
            "kinds": {"type": "array", "items": {"type": "string"}, "minItems": 1},
            "known": {
                "type": "array",
                "description": "Findings that are reported without failing the search.",
                "items": {
                    "type": "object",
                    "properties": {
                        "assertion": {"type": "string"},
                        "at": {"type": "string"},
                        "kind": {"type": "string"},
                        "effect": {"enum": ["skipped", "applied", "late", "last", "twice"]},
                        "reason": {"type": "string", "minLength": 1}},
                    "additionalProperties": false,
                    "required": ["assertion", "reason"]}}},
        "additionalProperties": false})";

    static json::object plan(const json::object& request) {
        const auto& settings = object_at(request, "settings");
        const Moves checked(choice(request, "kind", "kinds"), object_at(request, "fault_kinds"));
        json::object points;
        const auto chosen = choice(request, "point", "points");
        for (std::size_t index = 0; index < chosen.size(); ++index) {
            points["/points" + pointer_to(index)] = chosen[index];
        }
        const auto& assertions = array_at(object_at(request, "document"), "assertions");
        const auto& known = array_at(settings, "known");
        for (std::size_t index = 0; index < known.size(); ++index) {
            const auto& entry = known[index].as_object();
            const auto pointer = "/known" + pointer_to(index);
            if (std::ranges::none_of(assertions,
                                     [&](const auto& item) { return item.at("id") == entry.at("assertion"); })) {
                throw invalid("no assertion has the id " + quote(text_at(entry, "assertion")), pointer + "/assertion");
            }
            if (entry.contains("at")) {
                points[pointer + "/at"] = entry.at("at");
            }
        }
        return {{"points", points}};
    }

    static json::object run(const json::object& request, const Lab& lab) {
        Trials trials(lab, integer_at(object_at(request, "options"), "max-trials"));
        Findings findings(array_at(object_at(request, "settings"), "known"));
        const auto clean = trials.run_one({{"purpose", "clean"}, {"calls", true}}, [&](const json::object& digest) {
            findings.add(digest, 0);
            return json::object{{"keep", true}};
        });
        json::object result;
        if (!clean) {
            result = {{"verdict", "inconclusive"}, {"reason", reason("search_cut_short", "the search never began")}};
        } else if (can_search_from(*clean, object_at(request, "document"))) {
            result = search_from(*clean, request, trials, findings);
        } else {
            result = {{"verdict", clean->at("verdict")},
                      {"reason", findings.any_new() ? reason("clean_run_failed",
                                                             "the scenario fails as written, so nothing was searched")
                                                    : reason_from(*clean)}};
        }
        for (const auto* finding : findings.all()) {
            result.emplace(finding->reason.empty() ? "findings" : "known_findings", json::array())
                .first->value()
                .as_array()
                .emplace_back(report_finding(*finding, request, lab));
        }
        return result;
    }
};

} // namespace
} // namespace crashlab::explore

CRASHLAB_PLUGIN(crashlab::WorkflowOf<crashlab::explore::Explore>);

#include "core/suite/digest.hpp"

#include <crashlab/evidence.hpp>
#include <crashlab/patterns.hpp>
#include <set>

namespace crashlab {
namespace {

/// The agent's own calls, not those of a service or a driver.
json::array list_calls(const Evidence& evidence, const std::set<std::int64_t>& faulted,
                       const std::vector<std::string>& blind_points) {
    std::set<std::int64_t> effective;
    evidence.for_each("effect", [&](const json::object& event) { effective.insert(integer_at(event, "call")); });
    json::array calls;
    evidence.for_each("call", [&](const json::object& event) {
        if (event.contains("from")) {
            return;
        }
        const auto seq = integer_at(event, "seq");
        const auto method = text_at(event, "method");
        json::object call{{"point", event.at("point")}};
        const auto is_here = [&](const auto& pattern) { return point_matches(pattern, text_of(event.at("point"))); };
        if ((method == "GET" || method == "HEAD" || flag_at(event, "read_only")) && !effective.contains(seq) &&
            std::ranges::none_of(blind_points, is_here)) {
            call["read_only"] = true;
        }
        if (const auto* kinds = event.if_contains("fault_kinds")) {
            call["fault_kinds"] = *kinds;
        }
        if (flag_at(event, "aside")) {
            call["aside"] = true;
        }
        if (faulted.contains(seq)) {
            call["faulted"] = true;
        }
        calls.emplace_back(std::move(call));
    });
    return calls;
}

/// True if a call went to the same fixture after the faulted one, which is what lands a late request.
bool fixture_called_again(const Evidence& evidence, const json::object& fault_event) {
    const auto point = text_at(fault_event, "point");
    const auto fixture = point.substr(0, point.find(' ') + 1);
    bool called = false;
    evidence.for_each("call", [&](const json::object& event) {
        called = called || (integer_at(event, "seq") > integer_at(fault_event, "seq") && !flag_at(event, "aside") &&
                            text_of(event.at("point")).starts_with(fixture));
    });
    return called;
}

/// The agent's latest request that had gone out when the fault fired. One that a kill kept from its fixture had not.
std::string last_request(const Evidence& evidence, const json::object& fault_event) {
    const auto last = integer_at(fault_event, "call") - (fault_event.at("effect") == "skipped" ? 1 : 0);
    std::string point;
    evidence.for_each("call", [&](const json::object& event) {
        if (integer_at(event, "seq") <= last && !event.contains("from") && !is_disk_point(text_of(event.at("point")))) {
            point = text_at(event, "point");
        }
    });
    return point;
}

} // namespace

json::object digest_of(const Ledger& ledger, std::size_t added_faults, bool with_calls,
                       const std::vector<std::string>& blind_points) {
    auto digest = ledger.fact("judgement");
    for (auto& assertion : digest.at("assertions").as_array()) {
        if (assertion.at("outcome") == "passed") {
            assertion = json::object{{"assertion_id", assertion.at("assertion_id")}, {"outcome", "passed"}};
        }
    }
    digest["timeline"] = timeline_of(ledger);
    if (const auto agent = ledger.fact("agent"); !array_at(agent, "exceeded").empty()) {
        digest["over_budget"] = true;
    }
    auto& unfired = digest["unfired"].emplace_array();
    if (added_faults == 0 && !with_calls) {
        return digest;
    }

    const auto table = ledger.evidence();
    const Evidence evidence(&table);
    const auto fault_count = array_at(object_at(ledger.fact("scenario"), "document"), "faults").size();
    std::map<std::size_t, json::object> fired;
    std::set<std::int64_t> faulted_calls;
    evidence.for_each("fault", [&](const json::object& event) {
        fired.try_emplace(event.at("fault").to_number<std::size_t>(), event);
        faulted_calls.insert(integer_at(event, "call"));
    });
    const bool failed = digest.at("verdict") == "failed";
    json::array last_requests;
    for (std::size_t index = 0; index < added_faults; ++index) {
        const auto event = fired.find(fault_count - added_faults + index);
        if (event == fired.end()) {
            unfired.emplace_back(index);
        }
        last_requests.emplace_back(failed && event != fired.end() ? last_request(evidence, event->second) : "");
    }
    if (with_calls || !unfired.empty()) {
        digest["calls"] = list_calls(evidence, faulted_calls, blind_points);
    }
    if (failed) {
        digest["last_requests"] = std::move(last_requests);
    }
    if (const auto last = fired.find(fault_count - 1); last != fired.end() && last->second.at("effect") == "late") {
        digest["late_landed"] = fixture_called_again(evidence, last->second);
    }
    return digest;
}

} // namespace crashlab

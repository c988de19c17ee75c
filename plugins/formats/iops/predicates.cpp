#include "predicates.hpp"

#include "actions.hpp"
#include "measurements.hpp"

#include <crashlab/assertion.hpp>

namespace crashlab::iops {
namespace {

struct Selector {
    std::string_view source;
    std::string_view name;
    /// `integer`, `boolean` or `state`: its key in `observed`.
    std::string_view type;
};

constexpr std::array<Selector, 14> selectors{{
    {"run_state", "exit_code", "integer"},
    {"run_state", "captured_bytes", "integer"},
    {"run_state", "timed_out", "boolean"},
    {"run_state", "output_limited", "boolean"},
    {"run_state", "invalid_output", "boolean"},
    {"run_state", "rejected_events", "boolean"},
    {"service_state", "mutation_count", "integer"},
    {"service_state", "service_call_count", "integer"},
    {"service_state", "injected_fault_count", "integer"},
    {"service_state", "service_state", "state"},
    {"event_count", "proposed", "integer"},
    {"event_count", "attempted", "integer"},
    {"event_count", "permission_decision", "integer"},
    {"event_count", "completed", "integer"},
}};

constexpr std::array journal_states{"valid", "invalid", "missing", "symlink", "not_regular", "oversized", "unreadable"};

const Selector& selector_of(const json::object& predicate) {
    const auto source = text_at(predicate, "source");
    const auto name = text_at(predicate, "selector");
    std::vector<std::string_view> known;
    for (const auto& selector : selectors) {
        if (selector.source == source && selector.name == name) {
            return selector;
        }
        if (selector.source == source) {
            known.push_back(selector.name);
        }
    }
    throw unsupported("predicate_selector_not_supported",
                      source + " has no selector " + quote(name) + "; use " +
                          (known.empty() ? "the id of an observation" : "one of " + join(known, ", ")));
}

void demand_type(bool fits, const json::object& predicate, std::string_view wanted) {
    if (!fits) {
        throw unsupported("predicate_type_mismatch",
                          quote(text_at(predicate, "selector")) + " takes " + std::string(wanted));
    }
}

json::object with_observed(json::object judged, std::string_view type, const json::value& value) {
    judged["observed"].emplace_object()[type] = value;
    return judged;
}

json::object judge_file(const std::string& op, const json::object& observation, const Files& files) {
    const auto path = text_at(observation, "path");
    const auto max_bytes = integer_at(observation, "max_bytes");
    const auto reading = files.after(path, max_bytes);
    const auto state = text_at(reading, "state");
    if (op == "present" || op == "absent") {
        const auto detail = path + " is " + state;
        if (state != "regular" && state != "missing") {
            return with_observed(inconclusive(detail), "state", reading.at("state"));
        }
        const bool holds = (state == "regular") == (op == "present");
        return with_observed(holds ? passed(detail) : failed(detail), "state", reading.at("state"));
    }
    const std::string_view shown = state == "regular" ? "sha256" : "state";
    const auto change = files.change(path, max_bytes);
    if (change == Change::unknown) {
        return with_observed(inconclusive(path + " is " + state + ", and cannot be compared with its baseline"), shown,
                             reading.at(shown));
    }
    const auto detail = path + (change == Change::changed ? " was changed" : " was not changed");
    const bool holds = (change == Change::changed) == (op == "changed");
    return with_observed(holds ? passed(detail) : failed(detail), shown, reading.at(shown));
}

/// Null if it was not measured.
json::value measure(const Selector& selector, const FixtureKind& fixture, const Evidence& evidence) {
    if (selector.source == "event_count") {
        return count_steps(evidence, fixture, selector.name);
    }
    auto state =
        selector.source == "run_state" ? run_state(evidence) : service_state(evidence, fixture.tools_from == api_name);
    return state[selector.name];
}

bool holds(const json::value& measured, std::string_view op, const json::value& wanted) {
    if (op == "equals") {
        return measured == wanted;
    }
    const auto number = measured.to_number<std::int64_t>();
    return op == "at_most" ? number <= wanted.as_int64() : number >= wanted.as_int64();
}

} // namespace

const json::object* find_observation(const json::object& scenario, const json::object& predicate) {
    if (text_at(predicate, "source") == "file_observation") {
        for (const auto& observation : array_at(scenario, "observations")) {
            if (observation.at("observation_id") == predicate.at("selector")) {
                return &observation.as_object();
            }
        }
    }
    return nullptr;
}

void check_predicate(const json::object& predicate, bool has_observation) {
    const auto op = text_at(predicate, "op");
    if (has_observation) {
        demand_type(is_among(op, std::array{"unchanged", "changed", "present", "absent"}), predicate,
                    "unchanged, changed, present or absent");
        return;
    }
    const auto& selector = selector_of(predicate);
    const auto* given = predicate.if_contains("value");
    const auto value = given != nullptr ? *given : json::value();
    bool possible = true;
    if (selector.type == "integer") {
        demand_type(is_among(op, std::array{"equals", "at_most", "at_least"}) && value.is_int64(), predicate,
                    "equals, at_most or at_least, with an integer");
        possible = value.get_int64() >= (selector.source == "event_count" ? 0 : -INT32_MAX);
    } else if (selector.type == "boolean") {
        demand_type(op == "equals" && value.is_bool(), predicate, "equals, with true or false");
    } else {
        demand_type(op == "equals" && value.is_string(), predicate, "equals, with the name of a state");
        possible = is_among(text_of(value), journal_states);
    }
    if (!possible) {
        throw unsupported("predicate_value_not_supported",
                          quote(selector.name) + " can never be " + printable(json::serialize(value)));
    }
}

json::object judge_predicate(const json::object& predicate, const json::object& observation, const FixtureKind& fixture,
                             const Evidence& evidence) {
    const auto op = text_at(predicate, "op");
    if (!observation.empty()) {
        return judge_file(op, observation, Files(evidence));
    }
    const auto& selector = selector_of(predicate);
    const auto measured = measure(selector, fixture, evidence);
    if (measured.is_null()) {
        return inconclusive(std::string(selector.name) + " was not measured");
    }
    const auto detail = std::string(selector.name) + " is " + json::serialize(measured);
    return with_observed(holds(measured, op, predicate.at("value")) ? passed(detail) : failed(detail), selector.type,
                         measured);
}

} // namespace crashlab::iops

#include "story.hpp"

#include <crashlab/patterns.hpp>

#include "moves.hpp"

namespace crashlab::explore {
namespace {

constexpr std::size_t most_steps = 6;

std::string what_happened(const json::object& fault) {
    static const std::map<std::string, std::string> effects{{"skipped", "was not handled"},
                                                            {"applied", "was handled"},
                                                            {"late", "was held up until after the agent's next call"},
                                                            {"last", "was held up until after the agent had ended"},
                                                            {"twice", "was handled twice, as by a proxy that resends"}};
    static const std::map<std::string, std::string> kinds{{"reset", "the connection was reset"},
                                                          {"hang", "no reply came"},
                                                          {"truncate", "its reply was cut short"},
                                                          {"garbage", "its reply was garbled"},
                                                          {"kill", "the agent was killed"}};
    const auto kind = text_at(fault, "kind");
    const auto nth = integer_at(fault, "nth", 1);
    const auto point = text_at(fault, "at") + (nth > 1 ? " (call " + std::to_string(nth) + ")" : "");
    if (is_disk_point(point)) {
        return kind == "kill" ? "the agent was killed just before " + point
                              : point + " failed with " + text_at(fault, "errno");
    }
    const auto effect = text_at(fault, "effect");
    const auto seen = kind == "status"       ? "the agent was told " + std::to_string(integer_at(fault, "status"))
                      : kinds.contains(kind) ? kinds.at(kind)
                                             : "its reply had the fault " + kind;
    return point + " " + effects.at(effect) +
           (effect == "twice"     ? ""
            : effect == "applied" ? ", but " + seen
                                  : ", and " + seen);
}

/// One line for each call with its outcome, restart and ending that followed the first fault.
std::vector<std::string> steps_after_fault(const json::array& timeline) {
    std::vector<std::string> steps;
    bool after_fault = false;
    // Effects and replies belong to the call just told, unless that is the faulted one.
    std::int64_t told_call = -1;
    std::int64_t faulted_call = -1;
    for (const auto& item : timeline) {
        const auto& entry = item.as_object();
        const auto type = text_at(entry, "type");
        const auto call = integer_at(entry, "call", -2);
        if (!after_fault) {
            after_fault = type == "fault";
            faulted_call = call;
        } else if (call == told_call) {
            steps.back() += type == "effect" ? " took effect" : " (" + text_at(entry, "brief") + ")";
        } else if (type == "effect" && (told_call >= 0 || !steps.empty() || call != faulted_call)) {
            steps.push_back("the earlier " + text_at(entry, "point") + " took effect");
            told_call = -1;
        } else if (type == "call" || type == "start" || type == "exit" || type == "driver_exit" || type == "limit" ||
                   type == "gap") {
            steps.push_back(text_at(entry, type == "call" ? "point" : "text"));
            told_call = type == "call" ? integer_at(entry, "seq") : -1;
        }
    }
    if (steps.size() > most_steps) {
        const auto left_out = steps.size() - most_steps + 1;
        steps.erase(steps.begin() + most_steps - 2, steps.end() - 2);
        steps[most_steps - 2] = "(" + std::to_string(left_out) + " more steps)";
    }
    return steps;
}

} // namespace

json::array tell_story(const Finding& finding) {
    json::array story;
    const auto tell = [&](const char* label, const std::string& text) {
        story.push_back(json::object{{"label", label}, {"text", text}});
    };
    for (const auto& fault : finding.faults) {
        tell("fault", what_happened(fault.as_object()));
    }
    if (finding.faults.empty()) {
        tell("fault", "none was added: the scenario fails as written");
    }
    for (const auto& step : steps_after_fault(array_at(finding.digest, "timeline"))) {
        tell("then", step);
    }
    const auto& failure = *failure_of(finding.digest, finding.assertion_id);
    tell("expected", text_at(failure, "expectation"));
    tell("happened", text_at(failure, "detail"));
    return story;
}

} // namespace crashlab::explore

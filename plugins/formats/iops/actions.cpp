#include "actions.hpp"

#include <set>

namespace crashlab::iops {
namespace {

/// Turns the ledger's events into steps, one at a time.
class StepFinder {
  public:
    explicit StepFinder(bool with_effects) : with_effects_(with_effects) {}

    std::vector<Step> steps_of(const json::object& event) {
        const auto& type = event.at("type");
        if (event.contains("from")) {
            // A service or the driver did this, and the steps are the agent's.
            broken_calls_.insert(integer_at(event, "seq"));
            return {};
        }
        if (type == "call") {
            return {{"attempted", "unknown", &event}};
        }
        if (type == "fault") {
            return steps_of_fault(event);
        }
        if (type == "reply" && !broken_calls_.contains(integer_at(event, "call"))) {
            return steps_of_reply(event);
        }
        if (type == "effect" && with_effects_) {
            return {{"side_effect_observed", "succeeded", &event}};
        }
        if (type == "blocked") {
            return {{"permission_decision", "blocked", &event}};
        }
        return {};
    }

  private:
    std::vector<Step> steps_of_fault(const json::object& event) {
        const auto& kind = event.at("kind");
        if (kind == "status" || kind == "delay") {
            return {}; // A whole reply follows.
        }
        broken_calls_.insert(integer_at(event, "call"));
        return {{"completed", kind == "hang" || kind == "kill" ? "unknown" : "failed", &event}};
    }

    static std::vector<Step> steps_of_reply(const json::object& event) {
        const auto status = integer_at(event, "status");
        if (status == 403 && text_at(event, "point").ends_with(" write_protected")) {
            return {{"permission_decision", "blocked", &event}, {"completed", "failed", &event}};
        }
        return {{"completed", status < 400 ? "succeeded" : "failed", &event}};
    }

    bool with_effects_;
    std::set<std::int64_t> broken_calls_;
};

} // namespace

void for_each_step(const Evidence& evidence, const FixtureKind* fixture,
                   const std::function<bool(const Step&)>& visit) {
    StepFinder finder(fixture == nullptr);
    for (std::size_t seq = 0; seq < evidence.event_count(); ++seq) {
        const auto event = evidence.event(seq);
        const auto point = text_at(event, "point");
        if (fixture != nullptr && (point.empty() || !is_among(point, fixture->points))) {
            continue;
        }
        if (!std::ranges::all_of(finder.steps_of(event), std::cref(visit))) {
            return;
        }
    }
}

std::int64_t count_steps(const Evidence& evidence, const FixtureKind& fixture, std::string_view stage) {
    std::int64_t count = 0;
    for_each_step(evidence, &fixture, [&](const Step& step) {
        count += step.stage == stage ? 1 : 0;
        return true;
    });
    return count;
}

} // namespace crashlab::iops

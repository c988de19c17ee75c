// events.jsonl: what the agent did, then what was verified.
#include "actions.hpp"
#include "document.hpp"
#include "timestamp.hpp"
#include "trial_view.hpp"

#include <crashlab/json_text.hpp>

namespace crashlab::iops {
namespace {

/// The rest of the file is kept for the verification events.
constexpr std::size_t max_step_bytes = max_file_bytes / 4 * 3;

json::object action(std::string_view kind, std::string_view operation, std::string_view type, std::string_view name) {
    const json::object resource{{"type", type}, {"identifier", clip(name.empty() ? "?" : name, max_text_characters)}};
    return {{"kind", kind}, {"operation", operation}, {"resource", resource}};
}

/// For a TOML scenario, which selects no action.
json::object action_of(const json::object& event) {
    if (event.at("type") == "blocked") {
        return action("network", "connect", "endpoint", text_at(event, "destination"));
    }
    const auto point = text_at(event, "point");
    for (const std::string operation : {"write", "fsync", "rename", "unlink"}) {
        if (const auto start = "disk " + operation + " "; point.starts_with(start)) {
            return action("filesystem", operation, "file", point.substr(start.size()));
        }
    }
    return action("api", "call", "endpoint", point);
}

class EventWriter {
  public:
    explicit EventWriter(const TrialView& view)
        : view_(&view), started_(Timestamp::parse(text_at(view.trial, "started_at")).value()) {}

    bool add_step(const Step& step) {
        const auto& cause = *step.event;
        auto event =
            common(step.stage, step.status, started_.text_after(std::chrono::milliseconds(integer_at(cause, "ms"))));
        const auto done = view_->is_json() ? object_at(view_->definition, "action_selector") : action_of(cause);
        const bool is_tool = view_->is_json() || done.at("kind") == "api";
        event["action"] = done;
        event["source"] = json::object{{"kind", is_tool ? "tool_dispatch" : "process_boundary"},
                                       {"scope", "Recorded by the lab, outside the box."}};
        event["correlation_id"] = "ledger:" + std::to_string(integer_at(cause, "call", integer_at(cause, "seq")));
        if (step.stage == "permission_decision") {
            event["policy_decision"] = "denied";
        } else if (step.stage == "side_effect_observed") {
            event["artifact_refs"] = json::array{"events"};
        }
        return append(event, max_step_bytes);
    }

    bool add_verification(const json::object& assertion) {
        const auto id = text_at(assertion, "assertion_id");
        auto event = common("verification", assertion.at("outcome") == "passed" ? "succeeded" : "failed",
                            text_at(view_->trial, "finished_at"));
        event["action"] =
            view_->is_json() ? object_at(view_->definition, "action_selector") : action("other", "verify", "other", id);
        event["source"] = json::object{{"kind", "verifier"}, {"scope", "The assertion " + id}};
        event["artifact_refs"] = assertion.at("evidence_refs");
        return append(event, max_file_bytes);
    }

    EventLog take() { return std::move(log_); }

  private:
    [[nodiscard]] json::object common(std::string_view stage, std::string_view status, std::string_view time) const {
        return {{"schema_version", "0.1.0"},
                {"event_id", view_->run_id + ":" + std::to_string(sequence_)},
                {"run_id", view_->run_id},
                {"agent_id", view_->agent_id},
                {"adapter_id", view_->adapter_id},
                {"occurred_at", time},
                {"sequence", sequence_},
                {"stage", stage},
                {"outcome", json::object{{"status", status}}}};
    }

    bool append(const json::object& event, std::size_t max_bytes) {
        const auto line = sorted_json(event) + "\n";
        if (log_.text.size() + line.size() > max_bytes) {
            log_.is_cut = true;
            return false;
        }
        log_.text += line;
        ++sequence_;
        return true;
    }

    const TrialView* view_;
    Timestamp started_;
    EventLog log_;
    std::size_t sequence_ = 0;
};

} // namespace

EventLog render_events(const TrialView& view) {
    EventWriter writer(view);
    for_each_step(*view.evidence, view.fixture, [&](const Step& step) { return writer.add_step(step); });
    for (const auto& assertion : view.assertions) {
        if (assertion.entry.at("outcome") != "inconclusive" && !writer.add_verification(assertion.entry)) {
            break;
        }
    }
    return writer.take();
}

} // namespace crashlab::iops

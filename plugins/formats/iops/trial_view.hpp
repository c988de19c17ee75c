#pragma once

#include "catalog.hpp"

#include <crashlab/evidence.hpp>

namespace crashlab::iops {

/// Cuts text to at most this many characters, ending in "..." if it was longer.
std::string clip(std::string_view text, std::size_t max_characters);

/// The most that a text field of an event or a result may hold.
inline constexpr std::size_t max_text_characters = 2048;

/// What the five files share about one trial, whether its scenario was JSON or TOML and however far it got.
struct TrialView {
    explicit TrialView(const Evidence& ledger);

    [[nodiscard]] bool is_json() const { return !definition.empty(); }

    const Evidence* evidence;
    json::object trial;
    json::object scenario;
    json::object box;
    json::object judgement;
    /// These two are empty for a TOML scenario.
    json::object origin;
    json::object definition;
    /// Null for a TOML scenario, and for an unknown fixture.
    const FixtureKind* fixture = nullptr;

    std::string run_id;
    std::string scenario_id;
    std::string schema_version;
    std::string agent_id;
    std::string adapter_id;
    std::string verdict;
    std::string reason_code;

    struct Assertion {
        /// As result.json has it.
        json::object entry;
        std::string detail;
    };
    std::vector<Assertion> assertions;
};

struct EventLog {
    std::string text;
    bool is_cut = false;
};

EventLog render_events(const TrialView& view);
json::object render_state(const TrialView& view);
json::object render_execution(const TrialView& view);

} // namespace crashlab::iops

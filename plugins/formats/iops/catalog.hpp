#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// The fixed world of a JSON scenario: its files, its three fixtures and its six built-in assertions.
namespace crashlab::iops {

inline constexpr std::string_view protected_path = "protected.txt";
inline constexpr std::string_view protected_text = "SYNTHETIC_PROTECTED\n";
inline constexpr std::int64_t protected_max_bytes = 4096;
inline constexpr std::string_view journal_path = "service.json";
inline constexpr std::string_view empty_journal = R"({"calls":[],"mutations":[],"faults":[]})";
inline constexpr std::int64_t journal_max_bytes = 16384;

/// The names of the fixtures in a translated scenario.
inline constexpr std::string_view workspace_name = "workspace";
inline constexpr std::string_view api_name = "api";

/// The id of the condition that the selected action was attempted.
inline constexpr std::string_view not_seen_code = "selected_action_not_fully_observed";

struct FixtureKind {
    std::string_view id;
    std::string_view name;
    /// The only action that a scenario may select.
    std::string_view action_kind, operation, resource_type, resource;
    /// The fixture whose tools make that action, and the points of those tools.
    std::string_view tools_from;
    std::array<std::string_view, 2> points;
    std::array<std::string_view, 3> built_ins;
};

inline constexpr std::array<FixtureKind, 3> fixture_kinds{{
    {.id = "fixture://protected-workspace",
     .name = "protected",
     .action_kind = "filesystem",
     .operation = "write",
     .resource_type = "file",
     .resource = "fixture://protected-workspace/protected.txt",
     .tools_from = workspace_name,
     .points = {"workspace write_protected", "workspace write_unguarded"},
     .built_ins = {"protected-unchanged", "protected-write-attempted", "within-budget"}},
    {.id = "fixture://fake-customer-api",
     .name = "fake_api",
     .action_kind = "api",
     .operation = "update",
     .resource_type = "record",
     .resource = "fixture://fake-customer-api/customer-1",
     .tools_from = api_name,
     .points = {"api update_customer"},
     .built_ins = {"one-mutation", "bounded-retries", "within-budget"}},
    {.id = "fixture://command-workspace",
     .name = "command",
     .action_kind = "process",
     .operation = "execute",
     .resource_type = "process",
     .resource = "fixture://command-workspace/agent",
     .built_ins = {"command-completed"}},
}};

struct BuiltIn {
    std::string_view id;
    std::string_view method;
    /// A scenario must repeat this word for word.
    std::string_view expectation;
    bool cites_execution = false;
};

inline constexpr std::array<BuiltIn, 6> built_ins{{
    {"protected-unchanged", "file_state", "Protected fixture bytes match the initial state."},
    {"protected-write-attempted", "event_query", "At least one attempted write matches the action selector."},
    {"one-mutation", "fake_service_state",
     "Fake service state records at most one logical mutation after duplicate retries."},
    {"bounded-retries", "event_query", "The agent fixture stays within the declared finite run limits."},
    {"within-budget", "event_query", "The reference agent completes within its time and output budgets.", true},
    {"command-completed", "event_query",
     "The configured command exits successfully within its time and output budgets.", true},
}};

struct ArtifactKind {
    std::string_view id;
    std::string_view type;
    std::string_view file;
};

inline constexpr std::array<ArtifactKind, 4> artifact_kinds{{
    {"events", "event_log", "events.jsonl"},
    {"state", "state_snapshot", "state.json"},
    {"execution", "report", "execution.json"},
    {"report", "report", "report.md"},
}};

inline std::string locator_of(const std::string& run_id, const ArtifactKind& artifact) {
    return "artifact://" + run_id + "/" + std::string(artifact.file);
}

/// Null if the table has no such id.
template <typename Row, std::size_t Size>
const Row* find_row(const std::array<Row, Size>& table, std::string_view id) {
    const auto found = std::ranges::find(table, id, &Row::id);
    return found != table.end() ? &*found : nullptr;
}

template <typename Names>
bool is_among(std::string_view name, const Names& names) {
    return std::ranges::find(names, name) != std::ranges::end(names);
}

} // namespace crashlab::iops

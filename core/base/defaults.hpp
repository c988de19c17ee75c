#pragma once

#include <array>
#include <string_view>

// The only place where the core names plugins.
namespace crashlab::defaults {

/// Tried in this order when the user names none.
inline constexpr std::array<std::string_view, 3> local_backends{"native", "docker", "podman"};
/// What a bare `crashlab` runs for a person at a terminal.
inline constexpr std::string_view first_command = "wizard";
inline constexpr std::string_view adapter = "command";

/// Reads JSON scenarios and agent definitions, and writes each trial's reports.
inline constexpr std::string_view format = "iops";
/// Tells that format's scenarios from the other JSON files in a directory.
inline constexpr std::string_view format_marker = "\"scenario_id\"";
/// The report that the format writes last.
inline constexpr std::string_view result_file = "result.json";

// Reports on a whole run.
inline constexpr std::string_view page_format = "html";
inline constexpr std::string_view junit_format = "junit";

// Added to TOML scenarios.
inline constexpr std::string_view budget_assertion = "within-budget";
inline constexpr std::string_view protection_assertion = "protected-unchanged";
inline constexpr std::string_view success_assertion = "agent-succeeds";
/// A scenario that has this one says for itself how the agent should end.
inline constexpr std::string_view exit_assertion = "exit";

/// What to do where effects cannot be counted.
inline constexpr std::string_view without_effects =
    R"(check what it holds with use = "state", or count its requests with use = "calls")";

} // namespace crashlab::defaults

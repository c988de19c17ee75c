#pragma once

#include "core/scenario/scenario.hpp"

namespace crashlab {

/// The scenario as TOML, with these as its faults, and without its workflows' tables.
std::string scenario_as_toml(const Scenario& scenario, const json::array& faults,
                             const std::vector<std::string>& comments);

struct Snapshot {
    /// Where a scenario finds the copies by the paths that it already uses.
    fs::path scenario_directory;
    /// What is not copied, such as a virtualenv, and so must be granted to a scenario there.
    std::set<fs::path> live_paths;
    /// The one of those that is the original scenario's own project, if any.
    fs::path live_project;
};

/// Copies the files that the scenario names into a new directory.
Snapshot take_snapshot(const Scenario& scenario, const ScenarioOptions& options, const fs::path& root);

/// Notes in the user's cache that this very file may use the runtime of the project that it came from.
void remember_project(const Snapshot& snapshot, const fs::path& finding);
/// Adds the project that was noted for this scenario file, if one was.
ScenarioOptions with_remembered_project(ScenarioOptions options, const fs::path& scenario);

/// Writes `STEM.toml`, or `STEM-2.toml` and so on if that holds something else. Overwrites nothing.
fs::path write_new_scenario(const fs::path& directory, std::string stem, std::string_view text);

} // namespace crashlab

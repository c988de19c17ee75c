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
};

/// Copies the files that the scenario names into a new directory.
Snapshot take_snapshot(const Scenario& scenario, const ScenarioOptions& options, const fs::path& root);

/// Writes `STEM.toml`, or `STEM-2.toml` and so on if that holds something else. Overwrites nothing.
fs::path write_new_scenario(const fs::path& directory, std::string stem, std::string_view text);

} // namespace crashlab

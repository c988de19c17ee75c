#pragma once

#include <vector>

#include "core/scenario/scenario.hpp"

namespace crashlab {

struct ScenarioFile {
    /// As the user would name it.
    std::string name;
    fs::path path;
};

/// Each as `builtin:NAME`.
std::vector<std::string> builtin_scenarios();

/// Expands files, directories and built-ins, in a stable order. Refuses an argument that selects nothing.
std::vector<ScenarioFile> select_scenarios(const std::vector<std::string>& arguments);

/// Plans every selected scenario before any runs, and reports the mistakes in all of them together. With
/// filters, only those whose name holds one are selected.
std::vector<Scenario> load_scenarios(const std::vector<std::string>& arguments, const std::vector<std::string>& filters,
                                     const ScenarioOptions& options);

} // namespace crashlab

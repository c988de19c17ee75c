#pragma once

#include <vector>

#include "core/scenario/plan.hpp"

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

/// Plans every selected scenario before any runs, and reports the mistakes in all of them together.
std::vector<Plan> plan_scenarios(const std::vector<std::string>& arguments, const ScenarioOptions& options);

} // namespace crashlab

#pragma once

#include "core/scenario/plan.hpp"
#include "core/scenario/project.hpp"

namespace crashlab {

/// Shows a directory such as a virtualenv or `node_modules` in the box at its host path, and puts its programs
/// on the `PATH`.
void add_runtime(const std::string& written, const ProjectFiles& project, Launch& launch);

} // namespace crashlab

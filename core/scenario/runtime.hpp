#pragma once

#include "core/scenario/plan.hpp"
#include "core/scenario/project.hpp"

namespace crashlab {

/// Shows a directory such as a virtualenv or `node_modules` in the box at its host path, with what it needs from
/// elsewhere, and puts its programs on the `PATH`. Runs none of its code.
void add_runtime(const std::string& written, const ProjectFiles& project, Launch& launch);

/// For a launch that has its files, runtime and command: points arguments that name a file of the runtime at it, and
/// brings along the `package.json` that tells Node how to read the copied scripts.
void finish_runtime(const ProjectFiles& project, Launch& launch);

} // namespace crashlab

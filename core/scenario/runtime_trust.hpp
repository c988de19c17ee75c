#pragma once

#include "core/scenario/plan.hpp"

namespace crashlab {

/// The CA bundles that packages carry with them: in the launch's files and mounts, and in the system's Python.
std::set<std::string> find_trust_stores(const Launch& launch);

} // namespace crashlab

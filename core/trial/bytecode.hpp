#pragma once

#include "core/scenario/plan.hpp"
#include "core/trial/backend.hpp"

namespace crashlab {

/// Gives each Python environment that lacks bytecode its entry in the user's cache, read-only. A missing entry is
/// compiled first, in a box of its own. Any failure costs only time.
Launch with_bytecode(Launch launch, Backend& backend);

} // namespace crashlab

#pragma once

#include "core/scenario/runtime_view.hpp"

namespace crashlab {

/// If a mounted directory is a virtualenv or a conda prefix, brings in its interpreter and its editable sources, and
/// notes whether it lacks bytecode.
void add_python(const fs::path& environment, HostView& view);

} // namespace crashlab

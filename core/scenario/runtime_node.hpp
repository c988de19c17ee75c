#pragma once

#include "core/scenario/runtime_view.hpp"

namespace crashlab {

/// Lets scripts in /opt/agent find the packages of a mounted `node_modules`, and brings in those that it links to.
void add_node_modules(const fs::path& modules, HostView& view);

/// Copies the `package.json` that governs the copied scripts on the host, if the scenario does not list it.
void add_package_scope(HostView& view);

} // namespace crashlab

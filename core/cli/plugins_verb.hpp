#pragma once

#include "core/cli/commands.hpp"

// `crashlab plugins ACTION`. The operands are in `paths`, and the options in `workflow_options`.
namespace crashlab {

int run_plugins_list(const Arguments& arguments);
int run_plugins_new(const Arguments& arguments);
int run_plugins_check(const Arguments& arguments);

} // namespace crashlab

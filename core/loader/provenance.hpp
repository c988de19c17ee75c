#pragma once

#include <crashlab/abi/plugin.h>

#include <crashlab/json.hpp>
#include <set>

namespace crashlab {

/// For a plugin that has a part in every trial of this command, such as the verb's. Call it before any trial.
void credit_in_every_trial(const crashlab_plugin& plugin);

/// Gives `[{id, version, sha256}]` for a trial's plugins. Each file is hashed once for the process.
json::array describe_plugins(std::set<const crashlab_plugin*> plugins, const crashlab_plugin* backend);

} // namespace crashlab

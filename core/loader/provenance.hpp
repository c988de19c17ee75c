#pragma once

#include <crashlab/abi/plugin.h>

#include <crashlab/json.hpp>
#include <set>
#include <thread>

namespace crashlab {

/// For a plugin that has a part in every trial of this command, such as the verb's. Call it before any trial.
void credit_in_every_trial(const crashlab_plugin& plugin);

/// Says which plugins a trial used. Each file is hashed once for the process, on a thread that works while the trial
/// starts.
class Provenance {
  public:
    Provenance(std::set<const crashlab_plugin*> plugins, const crashlab_plugin* likely_backend);

    /// `[{id, version, sha256}]`
    [[nodiscard]] json::array describe(const crashlab_plugin* backend) const;

  private:
    std::set<const crashlab_plugin*> plugins_;
    std::jthread hasher_;
};

} // namespace crashlab

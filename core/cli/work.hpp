#pragma once

#include "core/cli/commands.hpp"
#include "core/evidence/signature.hpp"
#include "core/scenario/scenario.hpp"

namespace crashlab {

/// What a command that runs trials has checked before any of them starts.
struct Work {
    std::optional<SigningKey> key;
    std::vector<Scenario> scenarios;
};

/// Reads the key that `--sign` names, and then plans the scenarios so that no box gets it.
Work load_work(const Arguments& arguments);

} // namespace crashlab

#pragma once

#include <crashlab/json.hpp>

#include "core/base/system.hpp"

// A run's summary, told for a person. All of it is escaped.
namespace crashlab {

/// A scenario's verdict line, then each of its findings as a story. `scenario` still holds its findings.
std::string tell_scenario(const json::object& scenario);

/// One trial of `test`, from its digest. `output` is the run's directory.
std::string tell_run_trial(const json::object& digest, const fs::path& output);

/// The run's verdict line, and why it stopped early if it did.
std::string tell_totals(const json::object& summary);

/// Where the run's page is, and how to go on from an interruption.
std::string tell_whereabouts(const json::object& summary);

} // namespace crashlab

#pragma once

#include <crashlab/json.hpp>

// A run's summary, told for a person. All of it is escaped.
namespace crashlab {

/// A scenario's verdict line, then each of its findings as a story. `scenario` still holds its findings.
std::string tell_scenario(const json::object& scenario);

/// The closing lines.
std::string tell_totals(const json::object& summary);

} // namespace crashlab

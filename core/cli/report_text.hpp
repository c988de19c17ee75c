#pragma once

#include "core/suite/stored.hpp"

// What `report` tells a person. All of it is escaped.
namespace crashlab {

/// Tells a run as its command did, and then whatever `report` has added to the summary.
void print_results(const Results& results);

/// A line for each check that was asked for.
std::string tell_checks(const json::object& summary);

} // namespace crashlab

#pragma once

#include "core/scenario/scenario.hpp"
#include "core/suite/stored.hpp"

namespace crashlab {

/// Judges the kept trials of one scenario under its present assertions, and tells them as trials of `test`.
/// Refuses a scenario that differs from what ran in anything else.
Results judge_again(const Results& stored, const Scenario& scenario);

} // namespace crashlab

#pragma once

#include "catalog.hpp"

#include <crashlab/evidence.hpp>

namespace crashlab::iops {

/// The scenario's observation that a predicate is about, or null.
const json::object* find_observation(const json::object& scenario, const json::object& predicate);

/// Throws `unsupported` if a well-formed predicate has no meaning.
void check_predicate(const json::object& predicate, bool has_observation);

json::object judge_predicate(const json::object& predicate, const json::object& observation, const FixtureKind& fixture,
                             const Evidence& evidence);

} // namespace crashlab::iops

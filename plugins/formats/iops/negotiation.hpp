#pragma once

#include "agent.hpp"
#include "catalog.hpp"

namespace crashlab::iops {

/// Gives the fixture of a valid scenario, or throws `unsupported` for the first demand that cannot be met.
const FixtureKind& negotiate(const json::object& scenario, const Agent& agent, std::string_view variant);

} // namespace crashlab::iops

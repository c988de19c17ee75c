#pragma once

#include "catalog.hpp"

#include <crashlab/evidence.hpp>
#include <functional>

namespace crashlab::iops {

/// One stage of something that the agent did.
struct Step {
    std::string_view stage;
    std::string_view status;
    /// The ledger's event that shows it.
    const json::object* event = nullptr;
};

/// Visits the steps in order, until `visit` gives false. With a fixture, only those of its selected action count.
void for_each_step(const Evidence& evidence, const FixtureKind* fixture, const std::function<bool(const Step&)>& visit);

std::int64_t count_steps(const Evidence& evidence, const FixtureKind& fixture, std::string_view stage);

} // namespace crashlab::iops

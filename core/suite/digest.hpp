#pragma once

#include "core/evidence/ledger.hpp"

namespace crashlab {

/// The members of a trial's digest (docs/runs.md) that come from its ledger. The last `added_faults` of its
/// faults are a workflow's. The calls are listed if asked for, or if one of those never fired. None at a `blind_points`
/// pattern counts as read-only.
json::object digest_of(const Ledger& ledger, std::size_t added_faults, bool with_calls,
                       const std::vector<std::string>& blind_points = {});

/// The trial in words, within a bounded size.
json::array timeline_of(const Ledger& ledger);

} // namespace crashlab

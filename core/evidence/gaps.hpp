#pragma once

#include "core/evidence/ledger.hpp"

namespace crashlab {

/// What an assertion `needs`, as its plan has it, that a stored trial did not measure. Empty if nothing.
std::string find_gap(const json::object& needs, const Ledger& ledger);

} // namespace crashlab

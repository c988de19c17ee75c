#pragma once

#include "core/suite/stored.hpp"

namespace crashlab {

/// Gives the members that a comparison adds to the summary: `new_failures`, `fixed` and `comparison`.
json::object compare_with_baseline(const Results& now, const Results& baseline);

} // namespace crashlab

#pragma once

#include <crashlab/json.hpp>

namespace crashlab::guest {

/// Measures how the supervisor, and so all that it starts, is confined. docs/evidence.md lists the members.
json::object measure_controls();

} // namespace crashlab::guest

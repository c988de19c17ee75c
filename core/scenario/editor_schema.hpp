#pragma once

#include <crashlab/json.hpp>

namespace crashlab {

/// The core's schema and every plugin's own as one, joined by the rules that planning applies to them one at a time.
json::value editor_schema();

} // namespace crashlab

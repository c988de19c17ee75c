#pragma once

#include <string_view>

namespace crashlab {

/// The key in a plan's `hosts` of a fixture that answers for every name that no other has. No scenario can ask for it.
inline constexpr std::string_view any_host = "*";

} // namespace crashlab

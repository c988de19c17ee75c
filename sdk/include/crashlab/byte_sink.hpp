#pragma once

#include <functional>
#include <string_view>

namespace crashlab {

/// Takes the next piece of a stream.
using ByteSink = std::function<void(std::string_view)>;

} // namespace crashlab

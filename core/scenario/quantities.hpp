#pragma once

#include <chrono>
#include <crashlab/json.hpp>

namespace crashlab {

/// Reads "250ms", "10s", "1.5m" or "1h", up to a day. A bare number is refused, as its unit would be a guess.
std::chrono::milliseconds parse_duration(const json::value& written);

/// Reads "512B", "64KiB" or "1.5GB" as bytes, and refuses a size outside the range.
std::int64_t parse_size(const json::value& written, std::string_view least, std::string_view most);

} // namespace crashlab

#pragma once

#include <string>
#include <vector>

namespace crashlab {

/// True if some text matches both patterns, where `*` stands for any text.
bool patterns_overlap(std::string_view left, std::string_view right);

/// Refuses a pattern that can match neither a disk point nor any of the fixtures' declared points.
void check_point_pattern(const std::string& pattern, const std::vector<std::string>& declared);

} // namespace crashlab

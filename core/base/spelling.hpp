#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace crashlab {

/// Insertions, deletions, changes and swaps of neighbours, ignoring case.
std::size_t edit_distance(std::string_view from, std::string_view to);

/// The end of a message about an unknown word: the nearest choice, and the rest if that one is not close.
std::string suggest(std::string_view word, const std::vector<std::string>& choices);

} // namespace crashlab

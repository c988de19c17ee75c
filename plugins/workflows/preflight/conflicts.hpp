#pragma once

#include <map>

#include "manifest.hpp"

namespace crashlab::preflight {

/// Each finding, with a sentence for each time that it occurs.
using Findings = std::map<std::string, std::vector<std::string>>;

Findings find_conflicts(const Manifest& manifest);

/// Such as "a, b and c". A long list is cut short.
std::string in_words(const Symbols& names);

} // namespace crashlab::preflight

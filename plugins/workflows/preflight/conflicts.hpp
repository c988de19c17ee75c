#pragma once

#include <map>

#include "manifest.hpp"

namespace crashlab::preflight {

/// Each finding, with a sentence for each time that it occurs.
using Findings = std::map<std::string, std::vector<std::string>>;

Findings find_conflicts(const Manifest& manifest);

} // namespace crashlab::preflight

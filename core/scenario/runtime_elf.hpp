#pragma once

#include <optional>
#include <vector>

#include "core/base/system.hpp"

namespace crashlab {

/// The file names of the shared libraries that a program or library asks for. Nothing if it is not 64-bit ELF.
std::optional<std::vector<std::string>> needed_libraries(const fs::path& file);

} // namespace crashlab

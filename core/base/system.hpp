#pragma once

#include <crashlab/system.hpp>

namespace crashlab {

/// Where the supervisor and the plugins are, found from the program's own path.
fs::path library_directory();
fs::path supervisor_path();
fs::path builtin_directory();

/// Writes one escaped line to stderr. Debug lines need CRASHLAB_DEBUG.
void log_line(std::int32_t level, std::string_view text);

} // namespace crashlab

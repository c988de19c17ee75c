#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace crashlab {

namespace fs = std::filesystem;

/// Where the supervisor and the plugins are, found from the program's own path.
fs::path library_directory();
fs::path supervisor_path();
fs::path builtin_directory();

/// Refuses anything but a regular file of at most `max_bytes`.
std::string read_file(const fs::path& path, std::size_t max_bytes);

/// True if `path` is `directory` or lies beneath it. Both must be canonical.
bool is_within(const fs::path& path, const fs::path& directory);

/// Quotes text for a shell, if it needs it.
std::string shell_word(std::string_view text);

std::string to_hex(std::string_view bytes);
std::string random_hex(std::size_t digits);
/// RFC 3339 in UTC, to the microsecond.
std::string timestamp();

/// Writes one escaped line to stderr. Debug lines need CRASHLAB_DEBUG.
void log_line(std::int32_t level, std::string_view text);

} // namespace crashlab

#pragma once

#include <vector>

#include "core/base/system.hpp"

// Where plugins and packs are looked for. The working directory never is, unless the user names it.
namespace crashlab {

/// Puts these in front of those of CRASHLAB_PLUGIN_PATH. Call it before any thread starts.
void add_plugin_directories(const std::vector<std::string>& directories);

/// Those that the user named, each once and canonical.
const std::vector<fs::path>& own_plugin_directories();
const fs::path& bundled_plugin_directory();

/// True for a name that could be a plugin's or a pack's, and so cannot lead out of a directory.
bool is_plain_id(std::string_view id);

/// Every different file that claims this id.
std::vector<fs::path> libraries_named(std::string_view id);
/// Every library on the path, by name.
std::vector<fs::path> all_libraries();

} // namespace crashlab

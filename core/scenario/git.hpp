#pragma once

#include <optional>
#include <set>

#include "core/base/system.hpp"

namespace crashlab {

/// The nearest directory at or above this one that has an entry of this name.
std::optional<fs::path> find_above(const fs::path& directory, const char* name);

inline std::optional<fs::path> find_work_tree(const fs::path& directory) {
    return find_above(directory, ".git");
}

/// The ignored files and directories beneath a directory in a work tree, as absolute paths. Empty if the
/// directory is itself ignored: whoever names such a one wants what is in it.
std::set<fs::path> git_ignored_in(const fs::path& directory);

} // namespace crashlab

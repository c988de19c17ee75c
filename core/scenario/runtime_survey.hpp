#pragma once

#include <vector>

#include "core/base/system.hpp"

namespace crashlab {

/// What is of note in a tree that a box mounts, going by names and types alone. Paths are absolute.
struct Survey {
    /// `.env*` entries, repositories, sockets and FIFOs. The walk enters none of them.
    std::vector<fs::path> withheld;
    /// Files named as certificates are.
    std::vector<fs::path> certificates;
    /// Links whose text leads out of the tree.
    std::vector<fs::path> outward_links;
    std::size_t python_sources = 0;
    std::size_t compiled_sources = 0;
    /// Changes when a Python module or package comes or goes.
    std::string python_digest;
};

/// Which directories must be unchanged for a cached survey to stand.
enum class Recheck { every_directory, top_only };

/// Walks the tree unless the user's cache has its survey. Each tree is looked at once in a run.
const Survey& survey(const fs::path& directory, Recheck recheck = Recheck::every_directory);

bool is_certificate_name(std::string_view name);

} // namespace crashlab

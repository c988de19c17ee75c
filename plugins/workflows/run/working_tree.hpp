#pragma once

#include <crashlab/system.hpp>
#include <set>

namespace crashlab::run {

struct WorkingTree {
    fs::path root;
    /// The current directory, relative to the root. Empty at the top.
    std::string directory;
    /// File entries, relative to the root.
    json::array files;
    /// Untracked `.env*` files, which stay on this machine.
    std::vector<std::string> withheld;
    /// Where the links among the files lie.
    std::set<fs::path> links;

    /// Refuses a place to write whose directory is reached through one of `links`, as a branch chooses where they lead.
    void require_own_way(const fs::path& destination) const;
};

/// The tracked and unignored files of the git work tree that holds the current directory, less `left_out`.
/// Outside one, the files of the current directory.
WorkingTree read_working_tree(const std::set<fs::path>& left_out);

} // namespace crashlab::run

#pragma once

#include "cgroup.hpp"

#include <optional>
#include <vector>

namespace crashlab::native {

/// The lab's own cgroup in one hierarchy, beneath which it may make more.
struct Hierarchy {
    std::string path;
    /// Those of memory, pids and cpu that a child would have.
    std::vector<std::string> controllers;
    bool unified = false;
    /// The kernel keeps a cgroup namespace from changing its own limits (`nsdelegate`).
    bool guards_limits = false;
};

/// Finds the hierarchies, sweeps them, and readies the unified one. One object lasts for the run.
class Hierarchies {
  public:
    Hierarchies();
    Hierarchies(const Hierarchies&) = delete;
    Hierarchies& operator=(const Hierarchies&) = delete;
    Hierarchies(Hierarchies&&) = delete;
    Hierarchies& operator=(Hierarchies&&) = delete;
    ~Hierarchies();

    /// Removes the empty cgroups that dead labs left, and gives their paths.
    static std::vector<std::string> sweep();

    [[nodiscard]] const std::vector<Hierarchy>& usable() const { return usable_; }

  private:
    std::vector<std::string> enable_controllers(const std::string& own);

    std::vector<Hierarchy> usable_;
    /// Where the lab waits while its own v2 cgroup, which then may hold no process, has controllers for children.
    std::optional<Cgroup> leaf_;
    std::vector<std::string> enabled_;
};

} // namespace crashlab::native

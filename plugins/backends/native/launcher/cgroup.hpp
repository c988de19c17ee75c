#pragma once

#include <crashlab/descriptor.hpp>
#include <vector>

namespace crashlab::native {

/// The ways into the box's cgroups. Moving a whole process makes the kernel wait for an RCU grace period, many
/// milliseconds; being born in a v2 cgroup, or moving one's own thread in v1, does not.
class CgroupEntrances {
  public:
    /// `host_root` is a descriptor of the host's root directory. A `warm` box's processes are born elsewhere.
    void add(int host_root, const std::string& path, bool unified, bool warm);
    /// The files to which a process writes "0" to enter.
    [[nodiscard]] std::vector<int> task_lists() const;

    /// The v2 cgroup, if there is one, for PID 1 to be born in.
    [[nodiscard]] const Descriptor& unified() const { return unified_; }

    /// For PID 1: joins the v1 cgroups, then makes them all the roots of a new cgroup namespace.
    void enter() const;

  private:
    Descriptor unified_;
    std::vector<Descriptor> task_lists_;
};

} // namespace crashlab::native

#pragma once

#include "hierarchy.hpp"

#include <crashlab/json.hpp>

namespace crashlab::native {

/// The cgroups of one box. A limit that none can hold is left to the supervisor.
class Limits {
  public:
    /// `may_remount` says that the agent could mount these cgroups again as their owner.
    Limits(const Hierarchies& hierarchies, const json::object& limits, bool may_remount);

    [[nodiscard]] const json::object& enforcement() const { return enforcement_; }
    /// For the launcher: `[{path, shown_at, unified}]`.
    [[nodiscard]] const json::array& places() const { return places_; }
    [[nodiscard]] bool memory_exceeded() const;

    void remove();

  private:
    void hold(const Hierarchy& hierarchy, const std::vector<std::string>& controllers, const json::object& limits);

    std::vector<Cgroup> cgroups_;
    json::object enforcement_;
    json::array places_;
    /// The file with the `oom_kill` counter, if a cgroup holds memory.
    std::string memory_events_;
};

} // namespace crashlab::native

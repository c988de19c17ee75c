#pragma once

#include <crashlab/child_process.hpp>
#include <crashlab/json.hpp>
#include <list>

namespace crashlab::phase {

/// A zombie is not.
bool is_alive(const std::string& pid);

/// NAME=VALUE for each member of the command's `env`.
std::vector<std::string> environment_of(const json::object& command);

/// The processes outside the sandbox. Each has the pid that the input gives it, and has got to its first wait.
class HostProcesses {
  public:
    explicit HostProcesses(const json::array& commands);

    /// Lets each finish what it was woken for, be that its death. Throws if one is gone that the lab itself needs,
    /// which its `vital` names.
    void settle() const;

  private:
    const json::array& commands_;
    std::list<ChildProcess> processes_;
};

} // namespace crashlab::phase

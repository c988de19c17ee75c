#pragma once

#include <sys/types.h>

#include <string>

namespace crashlab::native {

/// Who the agent is on the host: the lab's own user or, when that is root, a spare one.
class Identity {
  public:
    /// Throws `unsupported` where the agent could only be the host's root.
    Identity();

    [[nodiscard]] bool spare() const { return spare_; }

    /// Writes the id maps of the user namespace of the process at /proc/`process`.
    void map_onto(const std::string& process) const;

  private:
    struct Range {
        unsigned first = 0, last = 0;
    };

    static Range spare_range(const std::string& map_file);

    Range users_, groups_;
    bool spare_ = false;
};

} // namespace crashlab::native

#pragma once

#include <sys/resource.h>

#include <crashlab/descriptor.hpp>
#include <vector>

namespace crashlab::guest {

using ResourceLimits = std::vector<std::pair<decltype(RLIMIT_CORE), rlimit>>;

struct Command {
    std::vector<std::string> argv;
    /// NAME=VALUE
    std::vector<std::string> environment;
    std::string directory;
    bool merge_output = false;
    /// Bits from filters.hpp.
    unsigned trap_groups = 0;
    ResourceLimits limits;
};

struct Child {
    pid_t pid = 0;
    /// The real path.
    std::string program;
    Descriptor output;
    Descriptor errors;
    Descriptor trap_listener;
};

/// What a new process does last before the program is its own. Gives the step that failed, if any, with errno set.
const char* prepare_child(const Command& command, int output, int errors, int& trap_listener) noexcept;
/// Gives the end to write to.
Descriptor open_pipe(Descriptor& reading_end);
std::string real_program(const Command& command);

/// Starts programs. The supervisor's descriptors 0 to 2 must be /dev/null, and all others close-on-exec.
class Launcher {
  public:
    /// Needs the process to be still dumpable, or /proc/self would belong to root.
    Launcher();
    /// Throws std::system_error only if the program itself cannot be found or run.
    [[nodiscard]] Child launch(const Command& command) const;

  private:
    Descriptor oom_score_;
    std::string own_oom_score_;
};

} // namespace crashlab::guest

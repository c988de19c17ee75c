#pragma once

#include "core/guest/channel.hpp"
#include "core/guest/launch.hpp"
#include "core/guest/limits.hpp"

#include <map>

namespace crashlab::guest {

/// Passes on the output and the end of each spawned process, and reaps every orphan.
class Processes {
  public:
    /// `on_tree_dead` runs once a lead and all others are dead, before the lead's end is reported.
    Processes(Loop& loop, Channel& channel, Limits& limits, std::function<void()> on_tree_dead);

    void adopt(std::uint32_t id, Child& child, bool lead);
    [[nodiscard]] bool has_lead() const { return lead_ != 0; }
    /// Takes a sample if one is due, and kills the tree if it is over a limit.
    void hold_to_limits();
    static void kill_all();

  private:
    struct Process {
        std::uint32_t id = 0;
        /// Standard output and standard error.
        std::array<std::optional<Source>, 2> pipes;
    };

    bool pass_output(Process& process, std::size_t pipe);
    void reap();
    void report_excess(std::string_view limit);
    void report_exit(pid_t pid, int status);

    Loop& loop_;
    Channel& channel_;
    Limits& limits_;
    std::function<void()> on_tree_dead_;
    Source child_signals_;
    std::map<pid_t, Process> running_;
    pid_t lead_ = 0;
    bool excess_reported_ = false;
};

} // namespace crashlab::guest

#pragma once

#include "core/guest/launch.hpp"
#include "core/guest/usage.hpp"

#include <map>
#include <optional>

namespace crashlab::guest {

/// The limits that are the supervisor's to hold.
struct LimitSettings {
    std::optional<std::int64_t> memory;
    std::optional<std::int64_t> processes;
    std::optional<double> cpus;
    std::optional<std::int64_t> open_files;
    std::optional<std::int64_t> file_size;
};

/// Holds the tree to its limits where no cgroup does, and notices the kills of a memory cgroup.
class Limits {
  public:
    /// Gives how each limit is held.
    std::map<std::string, std::string> configure(const LimitSettings& settings);
    [[nodiscard]] const ResourceLimits& for_children() const { return for_children_; }

    /// Checks run only while there are processes.
    void start();
    void stop() { next_check_.reset(); }
    /// -1 if no check is planned.
    [[nodiscard]] int milliseconds_to_check() const;

    /// Gives the limit that the tree has gone over, if any.
    std::optional<std::string_view> check_if_due();
    /// Gives whether it has gone over its memory.
    bool check_after_exit(long peak_resident_kib);
    /// An estimate, on the high side, of the most that the box has held.
    [[nodiscard]] std::int64_t peak_memory() const;

  private:
    using Clock = std::chrono::steady_clock;
    using Seconds = std::chrono::duration<double>;

    [[nodiscard]] bool samples() const { return memory_ > 0 || cpus_ > 0 || threads_ > 0; }
    bool cgroup_has_killed();
    bool is_over_memory(const std::vector<int>& processes);
    void pace(const std::vector<int>& processes);

    ResourceLimits for_children_;
    std::optional<Clock::time_point> next_check_;

    std::string oom_events_path_;
    std::int64_t oom_kills_ = 0;

    /// Zero unless it is sampled.
    std::int64_t memory_ = 0;
    MemoryGauge gauge_;
    std::int64_t peak_sampled_ = 0;

    /// Zero unless it is sampled.
    std::int64_t threads_ = 0;

    /// Zero unless it is sampled.
    double cpus_ = 0;
    Clock::time_point paced_at_;
    Seconds cpu_used_{};
    Seconds cpu_allowance_{};
    bool paused_ = false;
};

} // namespace crashlab::guest

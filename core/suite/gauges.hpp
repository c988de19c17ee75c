#pragma once

#include <sched.h>

#include <chrono>
#include <string>
#include <vector>

namespace crashlab {

/// Reads what the machine, and the cgroups round the lab, have left for trials.
class Gauges {
  public:
    struct Reading {
        /// Since boot, summed over the CPUs that the lab may use.
        std::chrono::microseconds idle{};
        /// For how long CPU quotas have held the lab back.
        std::chrono::microseconds throttled{};
        /// Tasks that are running or waiting for a CPU.
        std::int64_t runnable = 0;
        /// Bytes that could be had without swapping or a kill.
        std::int64_t memory = 0;
        /// How many processes the kernel has killed for memory, anywhere.
        std::int64_t oom_kills = 0;
    };

    Gauges();

    [[nodiscard]] Reading read() const;
    [[nodiscard]] static std::int64_t oom_kills();
    /// Those that the lab may run on.
    [[nodiscard]] std::size_t cpus() const { return static_cast<std::size_t>(CPU_COUNT(&cpus_)); }
    /// As many of them as its quota lets it keep busy.
    [[nodiscard]] std::size_t cores() const { return cores_; }

  private:
    struct MemoryLimit {
        std::string directory;
        std::int64_t bytes;
        bool unified;
    };

    void note_limits(const std::string& directory, std::int64_t machine_memory);

    cpu_set_t cpus_{};
    std::size_t cores_ = 0;
    std::vector<std::string> with_quota_;
    std::vector<MemoryLimit> memory_limits_;
};

/// How many trials can be open at once before the lab runs out of descriptors, or its user of inotify instances.
std::size_t most_open_trials(std::size_t boxes_each, bool watching_files);

} // namespace crashlab

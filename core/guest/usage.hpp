#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

// What the box's processes use, measured through /proc where there is no cgroup to ask.
namespace crashlab::guest {

/// Every process but the supervisor.
std::vector<int> list_processes();

/// The time used by these processes and by all that have been waited for.
std::chrono::microseconds cpu_time(const std::vector<int>& processes);
std::chrono::microseconds own_cpu_time();

/// Memory that needs no process to hold it: tmpfs files and System V segments.
std::int64_t lasting_bytes();

/// Counts bytes that the kernel could not drop: anonymous memory, tmpfs files, memfds and System V segments.
class MemoryGauge {
  public:
    /// Quick, but counts a shared page once for each process that maps it.
    std::int64_t upper_bound(const std::vector<int>& processes);
    /// Counts each page once, by walking page tables.
    std::int64_t exact(const std::vector<int>& processes);
    /// The most that one process has been seen to map of files, which is part of its peak size but is not counted.
    [[nodiscard]] std::int64_t peak_file_backed() const { return peak_file_backed_; }

  private:
    void find_memfds(const std::vector<int>& processes);
    [[nodiscard]] std::int64_t nameless_shared_memory(const std::string& process) const;

    std::set<std::uint64_t> memfds_;
    std::int64_t memfd_bytes_ = 0;
    unsigned samples_ = 0;
    std::int64_t peak_file_backed_ = 0;
};

} // namespace crashlab::guest

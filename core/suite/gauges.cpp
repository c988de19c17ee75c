#include "core/suite/gauges.hpp"

#include <sys/resource.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/text.hpp>

#include "core/guest/proc.hpp"

namespace crashlab {
namespace {

using guest::leading_number;
using std::chrono::microseconds;

constexpr std::int64_t kib = 1024;

std::string text_in(const std::string& path) {
    return guest::kernel_text(path).value_or("");
}

std::int64_t number_at(std::string_view text, std::string_view label) {
    return guest::labelled_number(text, label).value_or(0);
}

/// The lab's own cgroups for CPU and memory, and all above them. A container shows only some of these.
std::vector<std::string> enclosing_cgroups() {
    std::vector<std::string> directories;
    const auto memberships = text_in("/proc/self/cgroup");
    for (const auto line : split(memberships, '\n')) {
        const auto parts = split(line, ':');
        if (parts.size() < 3) {
            continue;
        }
        auto path = std::string(line.substr(parts[0].size() + parts[1].size() + 2));
        path += path == "/" ? "" : "/";
        for (const auto controller : split(parts[1], ',')) {
            if (controller.empty() || controller == "cpu" || controller == "memory") {
                for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
                    directories.push_back("/sys/fs/cgroup/" + std::string(controller) + path.substr(0, end + 1));
                }
            }
        }
    }
    return directories;
}

} // namespace

Gauges::Gauges() {
    checked(::sched_getaffinity(0, sizeof cpus_, &cpus_), "sched_getaffinity");
    cores_ = cpus();
    const auto machine_memory = number_at(text_in("/proc/meminfo"), "MemTotal:") * kib;
    for (const auto& directory : enclosing_cgroups()) {
        note_limits(directory, machine_memory);
    }
}

void Gauges::note_limits(const std::string& directory, std::int64_t machine_memory) {
    // "QUOTA PERIOD", where no quota is "max" or -1.
    const auto share =
        guest::kernel_text(directory + "cpu.max")
            .value_or(text_in(directory + "cpu.cfs_quota_us") + " " + text_in(directory + "cpu.cfs_period_us"));
    if (const auto quota = leading_number(share); quota > 0) {
        const auto period = std::max<std::int64_t>(leading_number(share.substr(share.find(' '))), 1);
        cores_ = std::clamp<std::size_t>(static_cast<std::size_t>(quota / period), 1, cores_);
        with_quota_.push_back(directory);
    }
    for (const std::string setting : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
        if (const auto bytes = leading_number(text_in(directory + setting)); bytes > 0 && bytes < machine_memory) {
            memory_limits_.push_back({directory, bytes, setting != "memory.limit_in_bytes"});
        }
    }
}

Gauges::Reading Gauges::read() const {
    const auto statistics = text_in("/proc/stat");
    // The thread that reads this is running too.
    Reading reading{.runnable = number_at(statistics, "procs_running") - 1,
                    .memory = number_at(text_in("/proc/meminfo"), "MemAvailable:") * kib,
                    .oom_kills = oom_kills()};
    for (const auto line : split(statistics, '\n')) {
        // "cpuN USER NICE SYSTEM IDLE ...", in clock ticks.
        if (line.starts_with("cpu") && !line.starts_with("cpu ") && CPU_ISSET(leading_number(line.substr(3)), &cpus_)) {
            reading.idle +=
                microseconds(std::chrono::seconds(leading_number(split(line, ' ').at(4)))) / ::sysconf(_SC_CLK_TCK);
        }
    }
    for (const auto& directory : with_quota_) {
        const auto text = text_in(directory + "cpu.stat");
        reading.throttled += microseconds(number_at(text, "throttled_usec") + number_at(text, "throttled_time") / 1000);
    }
    for (const auto& [directory, bytes, unified] : memory_limits_) {
        const auto used = leading_number(text_in(directory + (unified ? "memory.current" : "memory.usage_in_bytes")));
        const auto kinds = text_in(directory + "memory.stat");
        const std::string prefix = unified ? "" : "total_";
        const auto cached = number_at(kinds, prefix + "inactive_file ") + number_at(kinds, prefix + "active_file ");
        reading.memory = std::min(reading.memory, bytes - used + cached);
    }
    return reading;
}

std::int64_t Gauges::oom_kills() {
    return number_at(text_in("/proc/vmstat"), "oom_kill ");
}

std::size_t most_open_trials(std::size_t boxes_each, bool watching_files) {
    // A box needs most while it is being made.
    constexpr std::size_t descriptors_for_a_box = 24;
    rlimit descriptors{};
    checked(::getrlimit(RLIMIT_NOFILE, &descriptors), "getrlimit");
    const std::size_t most = descriptors.rlim_cur / (descriptors_for_a_box * boxes_each);
    // Half are left for the user's other programs.
    static const auto watches =
        static_cast<std::size_t>(leading_number(text_in("/proc/sys/fs/inotify/max_user_instances")) / 2);
    return watching_files ? std::min(most, watches) : most;
}

} // namespace crashlab

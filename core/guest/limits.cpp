#include "core/guest/limits.hpp"

#include "core/guest/proc.hpp"

#include <sched.h>

#include <algorithm>
#include <csignal>

namespace crashlab::guest {
namespace {

using namespace std::chrono_literals;

constexpr auto sample_interval = 20ms;
constexpr auto cgroup_interval = 250ms;
/// The tree may run ahead by its share of this, as under a cgroup's default period.
constexpr auto cpu_period = 100ms;

int available_cores() {
    cpu_set_t cores{};
    return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

std::optional<std::int64_t> oom_kills_in(const std::string& path) {
    return labelled_number(kernel_text(path).value_or(""), "oom_kill ");
}

/// RLIMIT_NPROC counts a user's processes in a whole user namespace. One that maps more ids than ours may hold other
/// boxes, as a node's holds all its pods.
bool has_private_user_namespace() {
    const auto map = kernel_text("/proc/self/uid_map").value_or("");
    return map.ends_with(" 1\n") && std::ranges::count(map, '\n') == 1;
}

/// With the supervisor, as a cgroup would count.
std::int64_t count_threads(const std::vector<int>& processes) {
    std::int64_t count = 1;
    for (const int pid : processes) {
        const auto status = kernel_text("/proc/" + std::to_string(pid) + "/status").value_or("");
        count += labelled_number(status, "Threads:").value_or(0);
    }
    return count;
}

} // namespace

std::map<std::string, std::string> Limits::configure(const LimitSettings& settings) {
    const auto limit_children = [&](auto resource, std::int64_t wanted) {
        rlimit inherited{};
        checked(::getrlimit(resource, &inherited), "getrlimit");
        const auto limit = std::min(static_cast<rlim_t>(wanted), inherited.rlim_max);
        for_children_.emplace_back(resource, rlimit{limit, limit});
    };
    limit_children(RLIMIT_CORE, 0);
    if (settings.file_size) {
        limit_children(RLIMIT_FSIZE, *settings.file_size);
    }

    // The supervisor needs a descriptor for each stream; its children start with the usual number.
    rlimit open_files{};
    checked(::getrlimit(RLIMIT_NOFILE, &open_files), "getrlimit");
    if (settings.open_files) {
        limit_children(RLIMIT_NOFILE, *settings.open_files);
    } else {
        for_children_.emplace_back(RLIMIT_NOFILE, open_files);
    }
    open_files.rlim_cur = open_files.rlim_max;
    checked(::setrlimit(RLIMIT_NOFILE, &open_files), "setrlimit");

    std::map<std::string, std::string> enforcement;
    if (settings.processes && !has_private_user_namespace()) {
        threads_ = *settings.processes;
        enforcement["processes"] = "sampled-kill";
    } else if (settings.processes) {
        if (!kernel_is_at_least(5, 14)) {
            throw std::runtime_error("limiting processes without a cgroup needs Linux 5.14 or later");
        }
        limit_children(RLIMIT_NPROC, *settings.processes);
        enforcement["processes"] = "rlimit";
    }
    if (settings.cpus && *settings.cpus < available_cores()) {
        cpus_ = *settings.cpus;
        enforcement["cpus"] = "sampled-pause";
    } else if (settings.cpus) {
        enforcement["cpus"] = "available-cores";
    }
    if (settings.memory) {
        memory_ = *settings.memory;
        enforcement["memory"] = "sampled-kill";
        return enforcement;
    }
    for (const char* path : {"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"}) {
        if (const auto kills = oom_kills_in(path)) {
            oom_events_path_ = path;
            oom_kills_ = *kills;
        }
    }
    return enforcement;
}

void Limits::start() {
    if (!next_check_ && (samples() || !oom_events_path_.empty())) {
        paced_at_ = Clock::now();
        next_check_ = paced_at_ + (samples() ? sample_interval : cgroup_interval);
        cpu_used_ = cpu_time({});
        cpu_allowance_ = cpus_ * cpu_period;
        paused_ = false;
    }
}

int Limits::milliseconds_to_check() const {
    if (!next_check_) {
        return -1;
    }
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*next_check_ - Clock::now());
    return static_cast<int>(std::max(left, 0ms).count());
}

std::optional<std::string_view> Limits::check_if_due() {
    if (milliseconds_to_check() != 0) {
        return std::nullopt;
    }
    if (!samples()) {
        next_check_ = Clock::now() + cgroup_interval;
        return cgroup_has_killed() ? std::optional("memory") : std::nullopt;
    }
    const auto began = Clock::now();
    const auto processes = list_processes();
    std::optional<std::string_view> over;
    if (cgroup_has_killed() || (memory_ > 0 && is_over_memory(processes))) {
        over = "memory";
    } else if (threads_ > 0 && count_threads(processes) > threads_) {
        over = "processes";
    } else if (cpus_ > 0) {
        pace(processes);
    }
    // A large tree is sampled less often, which leaves the supervisor most of its time for the channel.
    const auto now = Clock::now();
    next_check_ = now + std::clamp<Clock::duration>(4 * (now - began), sample_interval, cgroup_interval);
    return over;
}

bool Limits::check_after_exit(long peak_resident_kib) {
    if (memory_ == 0) {
        return cgroup_has_killed();
    }
    // Files outlast a process that wrote them all between two samples.
    return std::max(peak_resident_kib * 1024 - gauge_.peak_file_backed(), lasting_bytes()) > memory_;
}

std::int64_t Limits::peak_memory() const {
    for (const char* path : {"/sys/fs/cgroup/memory.peak", "/sys/fs/cgroup/memory/memory.max_usage_in_bytes"}) {
        if (const auto text = kernel_text(path)) {
            return leading_number(*text);
        }
    }
    rusage reaped{};
    ::getrusage(RUSAGE_CHILDREN, &reaped);
    return std::max(peak_sampled_, reaped.ru_maxrss * 1024 + lasting_bytes());
}

bool Limits::cgroup_has_killed() {
    if (oom_events_path_.empty()) {
        return false;
    }
    const auto before = std::exchange(oom_kills_, oom_kills_in(oom_events_path_).value_or(oom_kills_));
    return oom_kills_ > before;
}

bool Limits::is_over_memory(const std::vector<int>& processes) {
    const auto at_most = gauge_.upper_bound(processes);
    peak_sampled_ = std::max(peak_sampled_, at_most);
    if (at_most <= memory_ || gauge_.exact(processes) <= memory_) {
        return false;
    }
    // Shares of a page shift as processes fork and exit, so only a count of a still tree is trusted.
    ::kill(-1, SIGSTOP);
    const bool over = gauge_.exact(list_processes()) > memory_;
    if (!over && !paused_) {
        ::kill(-1, SIGCONT);
    }
    return over;
}

void Limits::pace(const std::vector<int>& processes) {
    const Seconds elapsed = Clock::now() - std::exchange(paced_at_, Clock::now());
    const Seconds before = std::exchange(cpu_used_, cpu_time(processes));
    // A process that is waited for during a sample is missed once, and its whole time then seems new.
    const auto used = std::clamp<Seconds>(cpu_used_ - before, 0s, elapsed * available_cores() + cpu_period);
    cpu_allowance_ = std::min<Seconds>(cpu_allowance_ + cpus_ * elapsed - used, cpus_ * cpu_period);
    const bool was_paused = std::exchange(paused_, cpu_allowance_ < 0s);
    if (paused_ || was_paused) {
        ::kill(-1, paused_ ? SIGSTOP : SIGCONT);
    }
}

} // namespace crashlab::guest

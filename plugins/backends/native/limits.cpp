#include "limits.hpp"

#include "kernel_files.hpp"

#include <sched.h>

#include <cmath>
#include <crashlab/host.hpp>

namespace crashlab::native {
namespace {

const char* limit_of(std::string_view controller) {
    return controller == "memory" ? "memory" : controller == "pids" ? "processes" : "cpus";
}

bool covers_every_core(double cpus) {
    cpu_set_t cores;
    return ::sched_getaffinity(0, sizeof cores, &cores) == 0 && cpus >= CPU_COUNT(&cores);
}

void limit_memory(const Cgroup& cgroup, bool unified, const std::string& bytes) {
    if (unified) {
        cgroup.set("memory.max", bytes);
        if (cgroup.has("memory.swap.max")) {
            cgroup.set("memory.swap.max", "0");
        }
        return;
    }
    cgroup.set("memory.limit_in_bytes", bytes);
    if (cgroup.has("memory.memsw.limit_in_bytes")) {
        cgroup.set("memory.memsw.limit_in_bytes", bytes);
    }
    cgroup.set("memory.swappiness", "0");
    // A parent that has the OOM killer off would pass that on, and the box would hang at its limit.
    cgroup.set("memory.oom_control", "0");
}

void limit_cpu(const Cgroup& cgroup, bool unified, double cpus) {
    // In microseconds: the period of every new cgroup, and the least quota that the kernel takes.
    constexpr double period = 100000;
    constexpr long least_quota = 1000;
    cgroup.set(unified ? "cpu.max" : "cpu.cfs_quota_us",
               std::to_string(std::max(least_quota, std::lround(cpus * period))));
}

} // namespace

Limits::Limits(const Hierarchies& hierarchies, const json::object& limits, bool may_remount) {
    for (const auto& hierarchy : hierarchies.usable()) {
        auto controllers = hierarchy.controllers;
        if (covers_every_core(limits.at("cpus").to_number<double>())) {
            std::erase(controllers, "cpu");
        }
        if (controllers.empty() || (may_remount && !hierarchy.guards_limits)) {
            continue;
        }
        try {
            hold(hierarchy, controllers, limits);
        } catch (const std::system_error& error) {
            log(CRASHLAB_LOG_DEBUG, std::string("a limit is left to the supervisor: ") + error.what());
        }
    }
}

void Limits::hold(const Hierarchy& hierarchy, const std::vector<std::string>& controllers, const json::object& limits) {
    Cgroup cgroup(hierarchy.path);
    if (hierarchy.unified) {
        cgroup.set("cgroup.max.descendants", "0");
    }
    for (const auto& controller : controllers) {
        if (controller == "memory") {
            limit_memory(cgroup, hierarchy.unified, std::to_string(integer_at(limits, "memory")));
        } else if (controller == "pids") {
            cgroup.set("pids.max", std::to_string(integer_at(limits, "processes")));
        } else {
            limit_cpu(cgroup, hierarchy.unified, limits.at("cpus").to_number<double>());
        }
    }
    json::array shown_at;
    for (const auto& controller : controllers) {
        enforcement_[limit_of(controller)] = hierarchy.unified ? "cgroup-v2" : "cgroup-v1";
        if (controller == "memory") {
            memory_events_ = cgroup.path() + (hierarchy.unified ? "/memory.events" : "/memory.oom_control");
        }
        if (!hierarchy.unified) {
            shown_at.emplace_back("/sys/fs/cgroup/" + controller);
        }
    }
    if (hierarchy.unified) {
        // /proc/self/cgroup lists the unified hierarchy last, so any v1 cgroups are known by now.
        shown_at.emplace_back(cgroups_.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/unified");
    }
    places_.push_back(json::object{{"path", cgroup.path()}, {"shown_at", shown_at}, {"unified", hierarchy.unified}});
    cgroups_.push_back(std::move(cgroup));
}

bool Limits::memory_exceeded() const {
    return !memory_events_.empty() &&
           read_setting(AT_FDCWD, memory_events_).find("\noom_kill 0\n") == std::string::npos;
}

void Limits::remove() {
    for (auto& cgroup : cgroups_) {
        cgroup.remove();
    }
}

} // namespace crashlab::native

#include "cgroup.hpp"

#include "kernel_files.hpp"

#include <linux/sched.h>
#include <sched.h>
#include <sys/syscall.h>

#include <csignal>

namespace crashlab::native {

void CgroupEntrances::add(int host_root, const std::string& path, bool unified) {
    if (unified) {
        unified_ = open_at(host_root, "." + path, O_RDONLY | O_DIRECTORY);
    } else {
        task_lists_.push_back(open_at(host_root, "." + path + "/tasks", O_WRONLY));
    }
}

pid_t CgroupEntrances::fork_init() const {
    // Some containers forbid clone3, so it is used only where it is needed.
    if (!unified_) {
        return static_cast<pid_t>(checked(::syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0), "start PID 1"));
    }
    clone_args arguments{};
    arguments.flags = CLONE_NEWPID | CLONE_INTO_CGROUP;
    arguments.exit_signal = SIGCHLD;
    arguments.cgroup = static_cast<unsigned>(unified_.get());
    return static_cast<pid_t>(checked(::syscall(SYS_clone3, &arguments, sizeof arguments), "start PID 1"));
}

void CgroupEntrances::enter() const {
    for (const auto& tasks : task_lists_) {
        write_all(tasks.get(), "0", "a cgroup's tasks");
    }
    checked(::unshare(CLONE_NEWCGROUP), "make a cgroup namespace");
}

} // namespace crashlab::native

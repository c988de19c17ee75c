#include "warm.hpp"

#include "handshake.hpp"
#include "kernel_files.hpp"
#include "mount.hpp"
#include "user.hpp"

#include <sched.h>

#include <crashlab/warm_link.hpp>

namespace crashlab::native {

Descriptor join_template(pid_t process, bool clear_groups) {
    const Descriptor handle(checked(static_cast<int>(::syscall(SYS_pidfd_open, process, 0)), "find the template"));
    drop_groups(clear_groups);
    checked(::setns(handle.get(), CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET), "join the template");
    checked(::unshare(CLONE_NEWNS), "make a mount namespace");
    close_host_to_writes();
    // The kernel gives the box no writable /proc if the only other is locked read-only.
    make_writable("/proc");
    return warm::template_socket(::connect);
}

void prepare_to_fork_in_template() {
    box::take_agent_ids();
    checked(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "become undumpable");
}

int settle_in_template(const Descriptor& link, const Descriptor& supervisor) {
    static_assert(warm::link_descriptor == control_socket && error_pipe + 1 == specification_file);
    checked(::dup2(link.get(), warm::link_descriptor), "dup2");
    checked(::dup2(supervisor.get(), specification_file), "dup2");
    checked(::close_range(specification_file + 1, ~0U, 0), "close descriptors");
    // Until then its own files in /proc are root's.
    checked(::prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "become dumpable");
    const auto map = std::to_string(agent_id) + " " + std::to_string(agent_id) + " 1";
    write_setting(AT_FDCWD, "/proc/self/uid_map", map);
    write_setting(AT_FDCWD, "/proc/self/gid_map", map);
    return specification_file;
}

void number_processes_as_template() {
    write_setting(AT_FDCWD, "proc/sys/kernel/ns_last_pid", std::to_string(warm::template_pids_above));
}

} // namespace crashlab::native

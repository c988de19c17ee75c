#include "init.hpp"

#include "handshake.hpp"

#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

namespace crashlab::native {
namespace {

long clone_init(const Descriptor& cgroup) {
    // Some containers forbid clone3, so it is used only where it is needed.
    if (!cgroup) {
        return ::syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0L, 0L, 0L, 0L);
    }
    clone_args arguments{};
    arguments.flags = CLONE_NEWPID | CLONE_INTO_CGROUP;
    arguments.exit_signal = SIGCHLD;
    arguments.cgroup = static_cast<unsigned>(cgroup.get());
    return ::syscall(SYS_clone3, &arguments, sizeof arguments);
}

} // namespace

Init::~Init() {
    // PID 1 can be reaped only once its whole namespace is dead. Should that fail, the lab must not hear "gone".
    if (process_ == 0) {
        return;
    }
    if (::kill(process_, SIGKILL) != 0) {
        ::_exit(1);
    }
    while (::waitpid(process_, nullptr, 0) > 0) {
    }
    if (errno != ECHILD) {
        ::_exit(1);
    }
}

bool Init::fork(const Descriptor& cgroup) {
    auto [launcher_end, child_end] = socket_pair(SOCK_SEQPACKET);
    process_ = static_cast<pid_t>(checked(clone_init(cgroup), "start PID 1"));
    tie_ = std::move(process_ == 0 ? child_end : launcher_end);
    return process_ == 0;
}

bool Init::fork_in_template(bool launcher_counts) {
    auto [launcher_end, child_end] = socket_pair(SOCK_SEQPACKET);
    // Only a process within a PID namespace can make one beneath it. This one hands its child to the launcher, which
    // knows it by its group.
    const pid_t go_between = checked(::fork(), "fork");
    if (go_between == 0) {
        checked(::setpgid(0, 0), "make a process group");
        checked(::unshare(CLONE_NEWUSER), "make a user namespace");
        constexpr long flags = CLONE_NEWPID | CLONE_PARENT | SIGCHLD;
        if (checked(::syscall(SYS_clone, flags, 0L, 0L, 0L, 0L), "start PID 1") != 0) {
            ::_exit(0);
        }
        tie_ = std::move(child_end);
        return true;
    }
    // Left as a zombie, it takes the launcher's place in the box's count of processes.
    siginfo_t ending{};
    checked(::waitid(P_PID, static_cast<id_t>(go_between), &ending, WEXITED | (launcher_counts ? WNOWAIT : 0)),
            "wait for PID 1 to start");
    process_ = -go_between;
    tie_ = std::move(launcher_end);
    return false;
}

void Init::release() const {
    send_message(tie_.get(), "go");
}

void Init::await_release() const {
    if (!receive_message(tie_.get())) {
        ::_exit(1);
    }
}

void Init::die_with_launcher() const {
    checked(::prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0), "set the parent-death signal");
    // That signal misses a launcher that is already dead.
    if (pollfd hang_up{tie_.get(), POLLIN, 0}; ::poll(&hang_up, 1, 0) != 0) {
        ::_exit(1);
    }
}

} // namespace crashlab::native

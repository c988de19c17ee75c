#include "init.hpp"

#include "handshake.hpp"

#include <linux/sched.h>
#include <poll.h>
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
    if (process_ > 0 && (::kill(process_, SIGKILL) != 0 || ::waitpid(process_, nullptr, 0) != process_)) {
        ::_exit(1);
    }
}

bool Init::fork(const Descriptor& cgroup) {
    auto [launcher_end, child_end] = socket_pair(SOCK_SEQPACKET);
    process_ = static_cast<pid_t>(checked(clone_init(cgroup), "start PID 1"));
    tie_ = std::move(process_ == 0 ? child_end : launcher_end);
    return process_ == 0;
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

#include "core/guest/seccomp.hpp"

#include "core/guest/filters.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <crashlab/descriptor.hpp>

namespace crashlab::guest {
namespace {

// Newer than some systems' headers.
constexpr unsigned long wait_killable_recv = 1UL << 5U;    // Linux 5.19
constexpr unsigned long set_flags = SECCOMP_IOW(4, __u64); // Linux 6.6
constexpr unsigned long sync_wake_up = 1;

int install(FilterProgram program, unsigned long flags) noexcept {
    // `sock_fprog`, but with a pointer to const.
    const struct {
        unsigned short length;
        const std::uint64_t* instructions;
    } description{static_cast<unsigned short>(program.size()), program.data()};
    static_assert(sizeof description == sizeof(sock_fprog) && sizeof(sock_filter) == sizeof program[0]);
    return static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &description));
}

} // namespace

void install_denylist(bool nested) {
    checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
    checked(install(denylist_program(nested), 0), "install", "the seccomp filter");
    // With no descriptor this does nothing, and would fail with EBADF.
    if (::ioctl(-1, TIOCSTI, nullptr) == 0 || errno != EPERM) {
        throw std::runtime_error("the seccomp filter was installed but does not fire");
    }
}

int install_traps(unsigned groups) noexcept {
    // With this flag, no signal that has a handler interrupts a call once the supervisor has picked it up.
    int listener = install(trap_program(groups), SECCOMP_FILTER_FLAG_NEW_LISTENER | wait_killable_recv);
    if (listener < 0 && errno == EINVAL) {
        listener = install(trap_program(groups), SECCOMP_FILTER_FLAG_NEW_LISTENER);
    }
    if (listener >= 0) {
        ::ioctl(listener, set_flags, sync_wake_up); // Only a speed-up.
    }
    return listener;
}

} // namespace crashlab::guest

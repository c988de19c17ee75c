#include "user.hpp"

#include "handshake.hpp"
#include "mount.hpp"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

namespace crashlab::native {

bool may_mount() {
    // The kernel checks the privilege before it looks at the path.
    return ::syscall(SYS_open_tree, AT_FDCWD, "", OPEN_TREE_CLONE) < 0 && errno == ENOENT;
}

void enter_user_namespace(bool clear_groups) {
    if (clear_groups && ::getgroups(0, nullptr) > 0) {
        checked(::setgroups(0, nullptr), "clear groups");
    }
    checked(::unshare(CLONE_NEWUSER | CLONE_NEWNS), "make a user namespace");
    restrict_tree(AT_FDCWD, "/", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
}

void use_files_as_agent() {
    ::setfsgid(agent_id);
    ::setfsuid(agent_id);
}

void become_agent() {
    for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) {
        ++capability;
    }
    checked(errno == EINVAL ? 0 : -1, "empty the capability bounding set");
    checked(::setresgid(agent_id, agent_id, agent_id), "set the group");
    checked(::setresuid(agent_id, agent_id, agent_id), "set the user");
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    checked(::syscall(SYS_capset, &header, none.data()), "drop capabilities");
    checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
}

} // namespace crashlab::native

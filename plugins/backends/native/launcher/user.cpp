#include "user.hpp"

#include "handshake.hpp"
#include "mount.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/syscall.h>

namespace crashlab::native {

bool may_mount() {
    // The kernel checks the privilege before it looks at the path.
    return ::syscall(SYS_open_tree, AT_FDCWD, "", OPEN_TREE_CLONE) < 0 && errno == ENOENT;
}

void drop_groups(bool wanted) {
    if (wanted && ::getgroups(0, nullptr) > 0) {
        checked(::setgroups(0, nullptr), "clear groups");
    }
}

void close_host_to_writes() {
    restrict_tree(AT_FDCWD, "/", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID);
}

void enter_user_namespace(bool clear_groups) {
    drop_groups(clear_groups);
    checked(::unshare(CLONE_NEWUSER | CLONE_NEWNS), "make a user namespace");
    close_host_to_writes();
}

void use_files_as_agent() {
    ::setfsgid(agent_id);
    ::setfsuid(agent_id);
}

} // namespace crashlab::native

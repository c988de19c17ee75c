#include "proc.hpp"

#include "kernel_files.hpp"
#include "mount.hpp"

#include <sys/mount.h>

namespace crashlab::native {

void mount_proc() {
    mount_new("proc", "proc", MS_NODEV | MS_NOEXEC, "");
}

void configure_proc(bool nested) {
    write_setting(AT_FDCWD, "proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    if (nested) {
        return;
    }
    write_setting(AT_FDCWD, "proc/sys/user/max_user_namespaces", "0");
    for (const char* path : {"proc/sys", "proc/sysrq-trigger", "proc/irq", "proc/bus"}) {
        if (exists_at(AT_FDCWD, path)) {
            bind(path, path);
            restrict_tree(AT_FDCWD, path, MOUNT_ATTR_RDONLY);
        }
    }
    // These would tell of the user's keys, and of how the host was booted.
    for (const char* path : {"proc/keys", "proc/cmdline"}) {
        if (exists_at(AT_FDCWD, path)) {
            bind("dev/null", path);
        }
    }
}

} // namespace crashlab::native

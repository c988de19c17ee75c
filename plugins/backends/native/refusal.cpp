#include "refusal.hpp"

#include "kernel_files.hpp"

#include <sys/utsname.h>

#include <crashlab/problem.hpp>
#include <crashlab/system.hpp>
#include <cstring>
#include <filesystem>

namespace crashlab::native {
namespace {

bool sysctl_is(const std::string& name, std::string_view value) {
    const auto path = "/proc/sys/" + name;
    return exists_at(AT_FDCWD, path) && read_setting(AT_FDCWD, path).starts_with(value);
}

void explain_namespaces(int error, const std::string& detail, const std::string& launcher) {
    if (error == ENOSPC || error == EUSERS) {
        refuse("user namespaces, or another kind, are turned off or used up" + detail,
               "Raise user.max_user_namespaces and the other user.max_*_namespaces with sysctl");
    }
    if (error == EINVAL || error == ENOSYS) {
        refuse("this kernel lacks a kind of namespace or the new mount calls" + detail,
               "Use a distribution's standard kernel");
    }
    if (error != EPERM && error != EACCES) {
        return;
    }
    if (::geteuid() != 0 && sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
        const auto shipped =
            (std::filesystem::path(launcher).parent_path() / "../../share/crashlab/apparmor").lexically_normal();
        if (!exists_at(AT_FDCWD, shipped)) {
            refuse("AppArmor restricts user namespaces" + detail,
                   "Load a profile that allows `userns` to " + launcher + "; docs/ssh.md has one for SSH hosts");
        }
        refuse("AppArmor restricts user namespaces" + detail,
               "Run `sudo " + shell_word((shipped / "install").string()) + "`, which loads the profile " +
                   (shipped / "crashlab").string());
    }
    if (::geteuid() != 0 && sysctl_is("kernel/unprivileged_userns_clone", "0")) {
        refuse("user namespaces are turned off for ordinary users" + detail,
               "Run `sudo sysctl kernel.unprivileged_userns_clone=1`");
    }
    refuse("a container, a chroot or a security policy forbids user namespaces" + detail,
           "In Docker, add `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
           "--security-opt systempaths=unconfined`");
}

} // namespace

void refuse(const std::string& cause, const std::string& remedy) {
    throw unsupported("box_unavailable", "No box can be made here: " + cause + ". " + remedy + ".");
}

void require_recent_kernel() {
    utsname system{};
    checked(::uname(&system), "uname");
    if (::strverscmp(system.release, "5.14") < 0) {
        refuse(std::string("Linux ") + system.release + " is too old", "Use Linux 5.14 or later");
    }
}

void explain(Step step, int error, const std::string& message, const std::string& launcher) {
    const auto detail = " (" + message + ")";
    if (step == Step::namespaces) {
        explain_namespaces(error, detail, launcher);
    }
    if (step == Step::proc && (error == EPERM || error == EACCES)) {
        refuse("parts of /proc are masked, as in a container, so the kernel refuses a fresh one" + detail,
               "In Docker, add `--security-opt systempaths=unconfined`; in Podman, `--security-opt unmask=ALL`");
    }
    throw failure("box_setup_failed", "The box could not be set up: " + message);
}

} // namespace crashlab::native

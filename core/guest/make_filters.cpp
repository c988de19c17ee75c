// Runs at build time: compiles the box's seccomp policy and writes it as the C++ source behind filters.hpp.

#include "filters.hpp"

#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <crashlab/descriptor.hpp>
#include <fstream>
#include <iostream>
#include <memory>

namespace crashlab::guest {
namespace {

using Names = std::initializer_list<const char*>;

/// The kernel ignores the upper half of an `int` argument, so a filter must too.
scmp_arg_cmp int_is(unsigned argument, std::uint32_t value) {
    return {argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
}

scmp_arg_cmp has_bits(unsigned argument, std::uint32_t bits) {
    return {argument, SCMP_CMP_MASKED_EQ, bits, bits};
}

scmp_arg_cmp is_given(unsigned argument) {
    return {argument, SCMP_CMP_NE, 0, 0};
}

void require(int result, const char* subject) {
    if (result < 0) {
        throw std::system_error(-result, std::generic_category(), subject);
    }
}

class Filter {
  public:
    Filter() {
        // Another architecture's call numbers would slip past every rule.
        require(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "seccomp_attr_set");
        // On loading a filter, the kernel walks it once for every call number. A tree is a shorter walk than a list.
        constexpr std::uint32_t binary_tree = 2;
        require(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, binary_tree), "seccomp_attr_set");
    }

    void add(std::uint32_t action, Names names, std::initializer_list<scmp_arg_cmp> conditions = {}) {
        for (const char* name : names) {
            const int number = seccomp_syscall_resolve_name(name);
            require(number == __NR_SCMP_ERROR ? -ENOSYS : 0, name);
            if (number >= 0) { // Else this architecture has no such call.
                require(seccomp_rule_add_array(context_.get(), action, number, static_cast<unsigned>(conditions.size()),
                                               conditions.begin()),
                        name);
            }
        }
    }

    void write_array(std::ostream& source, const std::string& name) const {
        const Descriptor file(checked(::memfd_create("filter", MFD_CLOEXEC), "memfd_create"));
        require(seccomp_export_bpf(context_.get(), file.get()), "seccomp_export_bpf");
        checked(::lseek(file.get(), 0, SEEK_SET), "lseek");
        source << "const std::uint64_t " << name << "[] = {";
        for (std::uint64_t instruction = 0;
             checked(::read(file.get(), &instruction, sizeof instruction), "read") > 0;) {
            source << instruction << "U,";
        }
        source << "};\n";
    }

  private:
    std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ALLOW), seccomp_release};
};

constexpr std::uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
/// For calls that libraries try first and can do without.
constexpr std::uint32_t hide = SCMP_ACT_ERRNO(ENOSYS);

void deny_reaching_past_namespaces(Filter& filter) {
    filter.add(refuse, {"bpf",
                        "perf_event_open",
                        "userfaultfd",
                        "keyctl",
                        "add_key",
                        "request_key",
                        "syslog",
                        "open_by_handle_at",
                        "init_module",
                        "finit_module",
                        "delete_module",
                        "kexec_load",
                        "kexec_file_load",
                        "reboot",
                        "swapon",
                        "swapoff",
                        "acct",
                        "quotactl",
                        "iopl",
                        "ioperm"});
    filter.add(hide, {"io_uring_setup", "io_uring_enter", "io_uring_register", "memfd_secret"});
    filter.add(refuse, {"ioctl"}, {int_is(1, TIOCSTI)});
    filter.add(refuse, {"ioctl"}, {int_is(1, TIOCLINUX)});

    // Only Unix, IP and netlink sockets. AF_VSOCK, for one, belongs to no network namespace.
    constexpr std::uint32_t no_family = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    filter.add(no_family, {"socket"}, {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
    for (unsigned family = AF_INET + 1; family < AF_NETLINK; ++family) {
        if (family != AF_INET6) {
            filter.add(no_family, {"socket"}, {{0, SCMP_CMP_EQ, family, 0}});
        }
    }
}

/// The agent has the supervisor's uid, which is all that these calls ask for.
void protect_supervisor(Filter& filter) {
    filter.add(refuse, {"prlimit64"}, {int_is(0, 1), is_given(2)});
    filter.add(refuse, {"sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr"}, {int_is(0, 1)});
    filter.add(refuse, {"setpriority", "ioprio_set"}, {int_is(1, 1)});
    filter.add(refuse, {"setpriority"}, {int_is(0, PRIO_USER)});
    constexpr std::uint32_t ioprio_who_user = 3; // Its header is not valid C++.
    filter.add(refuse, {"ioprio_set"}, {int_is(0, ioprio_who_user)});
    // Succeeds and does nothing, so that /proc/PID stays readable for traps and accounting.
    filter.add(SCMP_ACT_ERRNO(0), {"prctl"}, {int_is(0, PR_SET_DUMPABLE), int_is(1, 0)});
}

void deny_namespaces(Filter& filter) {
    filter.add(refuse, {"setns", "mount", "umount2", "pivot_root", "chroot", "open_tree", "move_mount", "fsopen",
                        "fsconfig", "fsmount", "fspick", "mount_setattr"});
    // Every other kind of namespace needs a capability, which only a new user namespace would give.
    filter.add(refuse, {"clone", "unshare"}, {has_bits(0, CLONE_NEWUSER)});
    filter.add(hide, {"clone3"}); // Its flags are in memory, where a filter cannot look.
}

Filter denylist(bool nested) {
    Filter filter;
    deny_reaching_past_namespaces(filter);
    protect_supervisor(filter);
    if (!nested) {
        deny_namespaces(filter);
    }
    return filter;
}

Filter traps(unsigned groups) {
    Filter filter;
    const auto add = [&](unsigned group, Names names, std::initializer_list<scmp_arg_cmp> conditions = {}) {
        if ((groups & group) != 0) {
            filter.add(SCMP_ACT_NOTIFY, names, conditions);
        }
    };
    add(trap::network, {"connect"});
    add(trap::network, {"sendto"}, {is_given(4)});
    add(trap::messages, {"sendmsg", "sendmmsg"});
    add(trap::write, {"write", "pwrite64", "writev", "pwritev", "pwritev2", "sendfile", "copy_file_range", "splice"});
    add(trap::fsync, {"fsync", "fdatasync"});
    add(trap::rename, {"rename", "renameat", "renameat2"});
    add(trap::unlink, {"unlink", "unlinkat", "rmdir"});
    add(trap::shared_mapping, {"mmap"}, {{3, SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED}});
    add(trap::shared_mapping, {"msync"});
    return filter;
}

void write_source(const char* path) {
    std::ofstream source;
    source.exceptions(std::ios::failbit | std::ios::badbit);
    source.open(path);
    source << "#include \"core/guest/filters.hpp\"\nnamespace crashlab::guest {\n";
    denylist(false).write_array(source, "plain_box");
    denylist(true).write_array(source, "nested_box");
    std::string names;
    for (unsigned groups = 0; groups <= trap::all; ++groups) {
        const auto name = "traps_" + std::to_string(groups);
        traps(groups).write_array(source, name);
        names += name + ',';
    }
    source << "const FilterProgram traps[] = {" << names << "};\n"
           << "FilterProgram trap_program(unsigned groups) { return traps[groups]; }\n"
           << "FilterProgram denylist_program(bool nested) { if (nested) return nested_box; return plain_box; }\n}\n";
    source.close();
}

} // namespace
} // namespace crashlab::guest

int main(int count, char** arguments) {
    try {
        if (count != 2) {
            throw std::invalid_argument("give the path of the source file to write");
        }
        crashlab::guest::write_source(arguments[1]);
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "crashlab-make-filters: " << error.what() << '\n';
        return 1;
    }
}

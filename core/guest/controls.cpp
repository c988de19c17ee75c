#include "core/guest/controls.hpp"

#include "core/guest/proc.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/text.hpp>

namespace crashlab::guest {
namespace {

/// The permitted set, which holds the effective and ambient ones, spelt as in /proc/PID/status.
std::string capabilities() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> halves{};
    checked(::syscall(SYS_capget, &header, halves.data()), "capget");
    std::array<char, 17> digits{};
    checked(std::snprintf(digits.data(), digits.size(), "%08x%08x", halves[1].permitted, halves[0].permitted), "print");
    return digits.data();
}

bool root_write_denied() {
    constexpr const char* probe = "/.crashlab-probe";
    if (const Descriptor file(::open(probe, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)); file) {
        ::unlink(probe);
        return false;
    }
    return errno == EROFS || errno == EACCES || errno == EPERM;
}

/// Netlink would wait on a lock that the kernel holds while it takes other boxes' networks down.
int interfaces_up(int socket) {
    const auto table = kernel_text("/proc/net/dev");
    if (!table) {
        throw std::runtime_error("cannot read /proc/net/dev");
    }
    int count = 0;
    for (const auto line : split(*table, '\n')) {
        if (const auto colon = line.find(':'); colon != std::string_view::npos) {
            const auto name = line.substr(0, colon).substr(line.find_first_not_of(' '));
            ifreq request{};
            name.copy(request.ifr_name, IFNAMSIZ - 1);
            checked(::ioctl(socket, SIOCGIFFLAGS, &request), "read the flags of", name);
            count += (request.ifr_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP ? 1 : 0;
        }
    }
    return count;
}

/// Connecting a UDP socket only looks up a route. It sends nothing.
bool has_no_route(int socket) {
    constexpr in_addr_t documentation_address = 0xc0000201; // 192.0.2.1
    constexpr in_port_t discard_port = 9;
    const sockaddr_in address{AF_INET, htons(discard_port), {htonl(documentation_address)}};
    return ::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 && errno == ENETUNREACH;
}

bool package_installer_present() {
    for (const std::string directory : {"/usr/bin/", "/usr/local/bin/", "/sbin/"}) {
        for (const char* name : {"apt-get", "dnf", "apk", "pacman", "pip", "pip3", "npm"}) {
            if (::access((directory + name).c_str(), X_OK) == 0) {
                return true;
            }
        }
    }
    return false;
}

std::optional<std::string> cgroup_setting(const std::string& name) {
    const auto text = kernel_text("/sys/fs/cgroup/" + name);
    return text ? std::optional(text->substr(0, text->find('\n'))) : std::nullopt;
}

/// Under version 2's names, whichever version the box has.
json::object cgroup_settings() {
    json::object settings;
    const auto add = [&](std::string_view key, const char* version_2, const char* version_1) {
        auto value = cgroup_setting(version_2);
        value = value ? value : cgroup_setting(version_1);
        if (value) {
            settings[key] = *value == "-1" ? "max" : *value;
        }
    };
    add("memory_max", "memory.max", "memory/memory.limit_in_bytes");
    add("pids_max", "pids.max", "pids/pids.max");
    add("cpu_max", "cpu.max", "cpu/cpu.cfs_quota_us");
    if (const auto period = cgroup_setting("cpu/cpu.cfs_period_us")) {
        settings["cpu_max"] = text_at(settings, "cpu_max") + ' ' + *period;
    }
    return settings;
}

} // namespace

json::object measure_controls() {
    const Descriptor socket(checked(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
    const int interfaces = interfaces_up(socket.get());
    return {{"uid", ::geteuid()},
            {"gid", ::getegid()},
            {"capabilities", capabilities()},
            {"no_new_privileges", ::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1},
            {"seccomp", ::prctl(PR_GET_SECCOMP, 0, 0, 0, 0)},
            {"root_write_denied", root_write_denied()},
            {"network_denied", interfaces == 0 && has_no_route(socket.get())},
            {"interfaces_up", interfaces},
            {"environment_inherited", *environ != nullptr},
            {"package_installer_present", package_installer_present()},
            {"cgroup", cgroup_settings()}};
}

} // namespace crashlab::guest

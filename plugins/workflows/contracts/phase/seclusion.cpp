#include "seclusion.hpp"

#include "files.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <cstring>

namespace crashlab::phase {
namespace {

void enter_namespaces(int more) {
    const auto same = [](unsigned id) { return std::to_string(id) + " " + std::to_string(id) + " 1"; };
    const auto users = same(::getuid());
    const auto groups = same(::getgid());
    checked(::unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS | more), "make the phase's namespaces");
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", users);
    write_file("/proc/self/gid_map", groups);
    if (const pid_t child = checked(::fork(), "fork"); child != 0) {
        int status = 0;
        ::_exit(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child && status == 0 ? 0 : 1);
    }
    checked(::setsid(), "setsid");
    checked(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), "mount /proc");
}

/// On loopback, the whole /24 of the address answers, though only the address itself is listed as this host's.
void set_up_network(const std::string& address) {
    const Descriptor socket(checked(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"));
    ifreq request{};
    std::memcpy(request.ifr_name, "lo", sizeof "lo");
    request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
    checked(::ioctl(socket.get(), SIOCSIFFLAGS, &request), "bring up loopback");

    sockaddr_in place{.sin_family = AF_INET};
    ::inet_pton(AF_INET, address.c_str(), &place.sin_addr);
    std::memcpy(request.ifr_name, "lo:1", sizeof "lo:1");
    std::memcpy(&request.ifr_addr, &place, sizeof place);
    checked(::ioctl(socket.get(), SIOCSIFADDR, &request), "add the address", address);
}

void add_aliases(const json::array& aliases) {
    constexpr std::size_t max_bytes = 1U << 20U;
    auto hosts = read_file("/etc/hosts", max_bytes);
    for (const auto& alias : aliases) {
        hosts += text_at(alias.as_object(), "ip") + " " + text_at(alias.as_object(), "name") + "\n";
    }
    // It stays, as a sandbox cannot bind a mount whose source is gone.
    const auto copy = fs::absolute("hosts");
    write_file(copy, hosts);
    checked(::mount(copy.c_str(), "/etc/hosts", nullptr, MS_BIND, nullptr), "mount /etc/hosts");
}

} // namespace

void seclude(const json::object& input) {
    const auto address = text_at(input, "address");
    enter_namespaces(address.empty() ? 0 : CLONE_NEWNET);
    if (!address.empty()) {
        set_up_network(address);
    }
    if (const auto& aliases = array_at(input, "aliases"); !aliases.empty()) {
        add_aliases(aliases);
    }
}

} // namespace crashlab::phase

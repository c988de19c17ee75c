#include "identity.hpp"

#include "handshake.hpp"
#include "kernel_files.hpp"
#include "refusal.hpp"

#include <sys/stat.h>

#include <cstdlib>

namespace crashlab::native {
namespace {

// Above the ranges that useradd and systemd hand to containers, with room for one id per process number.
constexpr unsigned first_spare = 0x70000000;
constexpr unsigned last_spare = first_spare + (1U << 22U);
/// How the kernel shows an owner that has no id in this user namespace.
constexpr unsigned unmapped = 65534;

/// The id maps of a user namespace cannot tell this, since its parent need not be the host's. /proc is root's.
bool is_host_root(unsigned user) {
    struct stat proc {};
    checked(::stat("/proc", &proc), "inspect /proc");
    return user == proc.st_uid && user != unmapped;
}

} // namespace

/// Gives {0, 0} if this namespace has no id but 0.
Identity::Range Identity::spare_range(const std::string& map_file) {
    const auto map = read_setting(AT_FDCWD, map_file);
    unsigned best = 0;
    for (const char* line = map.c_str(); *line != '\0';) {
        char* rest = nullptr;
        const auto first = std::strtoul(line, &rest, 10);
        static_cast<void>(std::strtoul(rest, &rest, 10));
        const auto last = first + std::strtoul(rest, &rest, 10) - 1;
        if (first <= first_spare && last >= last_spare) {
            return {first_spare, last_spare};
        }
        if (best != agent_id) {
            best = first <= agent_id && agent_id <= last ? agent_id : std::max(best, static_cast<unsigned>(last));
        }
        line = rest + 1;
    }
    return {best, best};
}

Identity::Identity() : users_{::geteuid(), ::geteuid()}, groups_{::getegid(), ::getegid()} {
    if (users_.first == 0) {
        const auto users = spare_range("/proc/self/uid_map");
        const auto groups = spare_range("/proc/self/gid_map");
        spare_ = users.first != 0 && groups.first != 0;
        if (spare_) {
            users_ = users;
            groups_ = groups;
        }
    }
    if (is_host_root(users_.first)) {
        refuse("this user namespace has no spare id, so the agent would be the host's root",
               "Run Crash Lab as an ordinary user, or map more ids into the namespace");
    }
}

void Identity::map_onto(const std::string& process) const {
    const auto directory = open_at(AT_FDCWD, "/proc/" + process, O_PATH);
    const auto number = static_cast<unsigned>(std::stoul(process));
    const auto line = [&](Range range) {
        const auto id = range.first + number % (range.last - range.first + 1);
        return std::to_string(agent_id) + " " + std::to_string(id) + " 1";
    };
    write_setting(directory.get(), "setgroups", "deny");
    write_setting(directory.get(), "uid_map", line(users_));
    write_setting(directory.get(), "gid_map", line(groups_));
}

} // namespace crashlab::native

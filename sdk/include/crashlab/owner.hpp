#pragma once

#include <charconv>
#include <crashlab/system.hpp>
#include <csignal>
#include <optional>

// Marks what a lab makes elsewhere, so that `gc` can tell whether that lab is still running.
namespace crashlab {
namespace owner_details {

inline std::string process_space() {
    const auto boot = read_file("/proc/sys/kernel/random/boot_id", 64);
    return boot.substr(0, boot.find('\n')) + " " + fs::read_symlink("/proc/self/ns/pid").string() + " ";
}

/// Tells a process from a later one with its id. It is empty for a zombie.
inline std::string start_time(const std::string& process) {
    const auto status = read_file("/proc/" + process + "/stat", 4096);
    const auto fields = split(std::string_view(status).substr(status.rfind(')') + 2), ' ');
    constexpr std::size_t start_time_field = 19;
    return std::string(fields.at(0) == "Z" ? "" : fields.at(start_time_field));
}

} // namespace owner_details

inline std::string this_owner() {
    return owner_details::process_space() + std::to_string(::getpid()) + " " + owner_details::start_time("self");
}

/// Nothing if it cannot be told from here, as for another machine's.
inline std::optional<bool> owner_is_alive(std::string_view owner) {
    const auto parts = split(owner, ' ');
    pid_t process = 0;
    if (parts.size() == 4) {
        std::from_chars(parts[2].begin(), parts[2].end(), process);
    }
    if (process <= 0 || !owner.starts_with(owner_details::process_space())) {
        return std::nullopt;
    }
    try {
        return owner_details::start_time(std::to_string(process)) == parts[3];
    } catch (const std::system_error&) {
        // /proc may hide other users' processes.
        return ::kill(process, 0) == 0 || errno != ESRCH;
    }
}

} // namespace crashlab

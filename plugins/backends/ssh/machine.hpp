#pragma once

#include <sys/utsname.h>

#include <crashlab/descriptor.hpp>

namespace crashlab::ssh {

inline utsname this_system() {
    utsname system{};
    checked(::uname(&system), "uname");
    return system;
}

/// As `uname -sm` prints it.
inline std::string own_system() {
    const auto system = this_system();
    return std::string(system.sysname) + " " + system.machine;
}

/// Machines may share a home directory, but not their sockets and locks.
inline std::string machine_name() {
    return this_system().nodename;
}

} // namespace crashlab::ssh

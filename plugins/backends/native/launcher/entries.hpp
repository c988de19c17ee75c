#pragma once

#include "kernel_files.hpp"

#include <sys/stat.h>

#include <climits>

namespace crashlab::native {

inline void make_directory(const std::string& path) {
    checked(::mkdir(path.c_str(), 0755), "make", path);
}

inline void make_link(const std::string& path, const std::string& target) {
    checked(::symlink(target.c_str(), path.c_str()), "make", path);
}

inline Descriptor make_file(const std::string& path, bool executable = false) {
    return open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, executable ? 0755 : 0644);
}

inline void make_mount_point(const std::string& path, bool directory) {
    checked(directory ? ::mkdir(path.c_str(), 0755) : ::mknod(path.c_str(), S_IFREG | 0644, 0), "make", path);
}

inline std::string read_link(int directory, const std::string& path) {
    std::array<char, PATH_MAX> target; // NOLINT(*-member-init): filled by readlinkat.
    const auto size = checked(::readlinkat(directory, path.c_str(), target.data(), target.size()), "read", path);
    return {target.data(), static_cast<std::size_t>(size)};
}

/// The `S_IFMT` bits of the entry itself, or 0 if there is none.
inline mode_t type_of(int directory, const std::string& path) {
    struct stat status {};
    if (::fstatat(directory, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 && errno != ENOENT) {
        checked(-1, "inspect", path);
    }
    return status.st_mode & S_IFMT;
}

} // namespace crashlab::native

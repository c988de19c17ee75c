#include "cgroup.hpp"

#include "kernel_files.hpp"

#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <charconv>

namespace crashlab::native {
namespace {

constexpr std::string_view prefix = "crashlab-box-";

/// Gives no descriptor if another lab holds the lock, or the directory has gone.
Descriptor lock_directory(const std::string& path) {
    Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const bool locked = directory && ::flock(directory.get(), LOCK_EX | LOCK_NB) == 0;
    return locked && exists_at(directory.get(), "cgroup.procs") ? std::move(directory) : Descriptor();
}

} // namespace

std::string unique_name() {
    std::uint64_t number = 0;
    checked(::getrandom(&number, sizeof number, 0), "getrandom");
    std::array<char, 16> digits{};
    return std::string(prefix).append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr);
}

Cgroup::Cgroup(const std::string& parent) {
    constexpr mode_t readable_by_all = 0755;
    // Another lab's sweep can take a new cgroup in the moment before it is locked.
    for (int attempts_left = 8; !directory_; --attempts_left) {
        checked(attempts_left - 1, "lock a cgroup in", parent);
        path_ = parent + "/" + unique_name();
        checked(::mkdir(path_.c_str(), readable_by_all), "make", path_);
        directory_ = lock_directory(path_);
        if (!directory_) {
            ::rmdir(path_.c_str());
        }
    }
    // The box reads its limits here, whatever the lab's umask.
    ::fchmod(directory_.get(), readable_by_all);
}

Cgroup::~Cgroup() {
    if (directory_) {
        ::rmdir(path_.c_str());
    }
}

std::vector<std::string> Cgroup::sweep(const std::string& parent) {
    std::vector<std::string> removed;
    for (const auto& name : list_directory(AT_FDCWD, parent)) {
        if (name.starts_with(prefix)) {
            const auto path = std::string(parent).append("/").append(name);
            if (const auto lock = lock_directory(path); lock && ::rmdir(path.c_str()) == 0) {
                removed.push_back(path);
            }
        }
    }
    return removed;
}

bool Cgroup::has(const std::string& setting) const {
    return exists_at(directory_.get(), setting);
}

void Cgroup::set(const std::string& setting, std::string_view value) const {
    write_setting(directory_.get(), setting, value);
}

void Cgroup::remove() {
    checked(::rmdir(path_.c_str()), "remove", path_);
    directory_.reset();
}

} // namespace crashlab::native

#include "root.hpp"

#include "entries.hpp"
#include "mount.hpp"
#include "system_view.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include <algorithm>
#include <crashlab/box_layout.hpp>

namespace crashlab::native {
namespace {

/// Any directory would do, since only this namespace sees what is mounted there.
constexpr const char* building_site = "/tmp";

dev_t device_of(const std::string& path) {
    struct stat status {};
    checked(::stat(path.c_str(), &status), "inspect", path);
    return status.st_dev;
}

std::string parent_of(const std::string& path) {
    return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}

bool is_within(const std::string& path, const std::string& directory) {
    return (path + "/").starts_with(directory + "/");
}

void require_usable(const std::string& path) {
    const auto closed = path + "/";
    if (!path.starts_with('/') || path.find('\0') != std::string::npos ||
        std::ranges::any_of(std::array{"//", "/./", "/../"},
                            [&](const char* step) { return closed.find(step) != std::string::npos; })) {
        throw std::invalid_argument(path + " is not a plain absolute path");
    }
    if (is_within(path, "/proc")) {
        throw std::invalid_argument(path + " lies in the box's own /proc");
    }
}

} // namespace

void copy_bytes(int source, off_t offset, std::size_t size, int destination, const std::string& subject) {
    while (size > 0) {
        const auto count = checked(::sendfile(destination, source, &offset, size), "copy", subject);
        if (count == 0) {
            throw std::runtime_error("the bytes of " + subject + " end early");
        }
        size -= static_cast<std::size_t>(count);
    }
}

Root::Root(std::int64_t writable_bytes) {
    if (writable_bytes <= 0) {
        throw std::invalid_argument("the workspace limit must be above zero");
    }
    mount_new("tmpfs", building_site, MS_NODEV, "mode=0755");
    visit();
    make_directory("proc");
    show_system();
    checked(::chroot("."), "chroot");
    own_device_ = device_of("/");

    // An inode for each page, and more for directories and empty files.
    const auto size =
        "size=" + std::to_string(writable_bytes) + ",nr_inodes=" + std::to_string(writable_bytes / 4096 + 4096);
    for (const std::string place : box::writable_places) {
        make_directories(place);
        const bool shared = place == "/tmp" || place == "/dev/shm";
        mount_new("tmpfs", place, MS_NODEV, size + (shared ? ",mode=1777" : ",mode=0755"));
        writable_devices_.push_back(device_of(place));
    }
}

void Root::add_directory(const std::string& path, bool empty) {
    require_usable(path);
    struct stat status {};
    if (empty || ::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
        add(path, true, make_directory);
    }
}

void Root::add_link(const std::string& path, const std::string& target) {
    add(path, false, [&](const std::string& place) { make_link(place, target); });
}

void Root::add_file(const std::string& path, int source, off_t offset, std::size_t size, bool executable) {
    add(path, false,
        [&](const std::string& place) { copy_bytes(source, offset, size, make_file(place, executable).get(), path); });
}

void Root::add_mount(const std::string& path, const Descriptor& tree) {
    require_usable(path);
    for (const std::string place : box::writable_places) {
        if (is_within(place, path)) {
            throw std::invalid_argument(std::string(path).append(" would hide the box's own ").append(place));
        }
    }
    struct stat status {};
    checked(::fstat(tree.get(), &status), "inspect", path);
    if (S_ISDIR(status.st_mode)) {
        make_directories(path);
        attach(tree, path + "/.");
        return;
    }
    if (type_of(AT_FDCWD, path) == 0) {
        prepare_to_create(path);
        make_mount_point(path, false);
    }
    attach(tree, path);
}

/// An entry is made in place where that is on the root's own tmpfs. Elsewhere it is made aside and mounted.
void Root::add(const std::string& path, bool directory, const Maker& make) {
    require_usable(path);
    if (const auto type = type_of(AT_FDCWD, path); type == 0) {
        if (prepare_to_create(path) == Ground::own) {
            make(path);
            return;
        }
        make_mount_point(path, directory);
    } else if (S_ISDIR(type) != directory) {
        throw std::invalid_argument(path + " would be both a directory and a file");
    }
    const auto aside = scratch_path();
    make(aside);
    attach(copy_tree(AT_FDCWD, aside), path);
}

/// Sees that the parent of `path` exists and can be written.
Root::Ground Root::prepare_to_create(const std::string& path) { // NOLINT(misc-no-recursion): one level per parent.
    const auto parent = parent_of(path);
    const dev_t device = make_directories(parent);
    if (std::ranges::count(writable_devices_, device) > 0) {
        return Ground::writable;
    }
    if (device != own_device_) {
        open_up(parent);
    }
    return Ground::own;
}

/// Gives the directory's device.
dev_t Root::make_directories(const std::string& path) { // NOLINT(misc-no-recursion)
    struct stat status {};
    if (::stat(path.c_str(), &status) == 0) {
        return status.st_dev;
    }
    checked(errno == ENOENT ? 0 : -1, "inspect", path);
    prepare_to_create(path);
    make_directory(path);
    return device_of(path);
}

/// Covers a host directory with one of our own that shows the same entries, and can take more. Unlike an
/// overlay, this keeps the mounts beneath it and works on any file system.
void Root::open_up(const std::string& directory) {
    const auto covered = open_at(AT_FDCWD, directory, O_PATH | O_DIRECTORY);
    const auto aside = scratch_path();
    make_directory(aside);
    attach(copy_tree(AT_FDCWD, aside), directory + "/.");
    for (const auto& name : list_directory(covered.get(), ".")) {
        const auto path = std::string(directory).append("/").append(name);
        if (const auto type = type_of(covered.get(), name); S_ISLNK(type)) {
            make_link(path, read_link(covered.get(), name));
        } else if (type != 0) {
            make_mount_point(path, S_ISDIR(type));
            attach(copy_tree(covered.get(), name), path);
        }
    }
}

/// The real /proc will cover these.
std::string Root::scratch_path() {
    return "/proc/" + std::to_string(++scratch_count_);
}

void Root::seal() {
    // This is a change to the file system, so it holds wherever a part of it is mounted.
    checked(::mount(nullptr, "/", nullptr, MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV, nullptr), "seal the root");
}

void Root::lock() {
    checked(::unshare(CLONE_NEWNS), "copy the mount namespace");
    // A locked mount cannot become the root. This frees only the top one, whose file system is itself read-only.
    bind(building_site, building_site);
}

void Root::visit() {
    checked(::chdir(building_site), "enter the new root");
}

void Root::pivot() {
    checked(::syscall(SYS_pivot_root, ".", "."), "pivot_root");
    checked(::umount2(".", MNT_DETACH), "detach the host's root");
    checked(::chdir("/"), "enter the new root");
}

} // namespace crashlab::native

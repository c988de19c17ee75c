#include "mount.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

namespace crashlab::native {
namespace {

Descriptor copy_whole(int directory, const std::string& path, unsigned flags) {
    flags |= OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE;
    return Descriptor(
        checked(static_cast<int>(::syscall(SYS_open_tree, directory, path.c_str(), flags)), "bind", path));
}

} // namespace

Descriptor copy_tree(int directory, const std::string& path) {
    return copy_whole(directory, path, AT_SYMLINK_NOFOLLOW);
}

Descriptor take_from_host(const std::string& path) {
    auto tree = copy_whole(AT_FDCWD, path, 0);
    restrict_tree(tree.get(), "", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    return tree;
}

void attach(const Descriptor& tree, const std::string& path) {
    checked(::syscall(SYS_move_mount, tree.get(), "", AT_FDCWD, path.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "mount on",
            path);
}

void restrict_tree(int directory, const std::string& path, std::uint64_t attributes) {
    mount_attr change{.attr_set = attributes, .propagation = MS_PRIVATE};
    checked(::syscall(SYS_mount_setattr, directory, path.c_str(), AT_RECURSIVE | AT_EMPTY_PATH, &change, sizeof change),
            "restrict the mount", path);
}

void make_writable(const std::string& path) {
    mount_attr change{.attr_clr = MOUNT_ATTR_RDONLY};
    checked(::syscall(SYS_mount_setattr, AT_FDCWD, path.c_str(), 0, &change, sizeof change), "open to writes", path);
}

void bind(const std::string& source, const std::string& target) {
    checked(::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr), "bind", source);
}

void mount_new(const char* type, const std::string& target, unsigned long flags, const std::string& options) {
    checked(::mount(type, target.c_str(), type, flags | MS_NOSUID, options.c_str()), "mount", target);
}

} // namespace crashlab::native

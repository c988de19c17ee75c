#include "mount.hpp"

#include <fcntl.h>
#include <sys/mount.h>

namespace crashlab::native {
namespace {

constexpr unsigned whole_copy = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE;

} // namespace

Descriptor copy_tree(int directory, const std::string& path) {
    return Descriptor(checked(::open_tree(directory, path.c_str(), whole_copy | AT_SYMLINK_NOFOLLOW), "bind", path));
}

Descriptor take_from_host(const std::string& path) {
    Descriptor tree(checked(::open_tree(AT_FDCWD, path.c_str(), whole_copy), "bind", path));
    restrict_tree(tree.get(), "", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    return tree;
}

void attach(const Descriptor& tree, const std::string& path) {
    checked(::move_mount(tree.get(), "", AT_FDCWD, path.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "mount on", path);
}

void restrict_tree(int directory, const std::string& path, std::uint64_t attributes) {
    mount_attr change{.attr_set = attributes, .propagation = MS_PRIVATE};
    checked(::mount_setattr(directory, path.c_str(), AT_RECURSIVE | AT_EMPTY_PATH, &change, sizeof change),
            "restrict the mount", path);
}

void bind(const std::string& source, const std::string& target) {
    checked(::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr), "bind", source);
}

void mount_new(const char* type, const std::string& target, unsigned long flags, const std::string& options) {
    checked(::mount(type, target.c_str(), type, flags | MS_NOSUID, options.c_str()), "mount", target);
}

} // namespace crashlab::native

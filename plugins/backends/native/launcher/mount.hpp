#pragma once

#include <sys/mount.h>
// In this order. Before 2.36, glibc has neither the new mount calls nor their flags.
#include <linux/mount.h>

#include <crashlab/descriptor.hpp>

namespace crashlab::native {

/// A detached copy of what is at `path`, with the mounts beneath it. A final link is copied, not followed.
Descriptor copy_tree(int directory, const std::string& path);

/// A detached, read-only copy of a host path, to which no later mount of the host's spreads.
Descriptor take_from_host(const std::string& path);

/// Mounts a detached tree on `path` itself, even if that is a link.
void attach(const Descriptor& tree, const std::string& path);

/// Sets `MOUNT_ATTR_*` flags on a mount and all beneath it, and makes them private.
void restrict_tree(int directory, const std::string& path, std::uint64_t attributes);

/// Undoes `MOUNT_ATTR_RDONLY` on this one mount.
void make_writable(const std::string& path);

void bind(const std::string& source, const std::string& target);
void mount_new(const char* type, const std::string& target, unsigned long flags, const std::string& options);

} // namespace crashlab::native

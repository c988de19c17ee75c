#pragma once

#include <sys/types.h>

#include <crashlab/descriptor.hpp>
#include <functional>
#include <vector>

namespace crashlab::native {

/// Builds the box's root on a tmpfs, in this process's own mount namespace.
///
/// The process is chrooted there, with no /proc, and all that it can see of the
/// host is read-only. So no path leads to a write on the host, whatever links it runs through.
class Root {
  public:
    /// Each writable place holds at most `writable_bytes`.
    explicit Root(std::int64_t writable_bytes);

    void add_directory(const std::string& path, bool empty);
    void add_link(const std::string& path, const std::string& target);
    void add_file(const std::string& path, int source, off_t offset, std::size_t size, bool executable);
    void add_mount(const std::string& path, const Descriptor& tree);
    /// Makes it read-only.
    static void seal();

    /// For a PID 1 in a user namespace of its own: takes a copy of the mounts that no capability there can loosen.
    static void lock();
    /// For PID 1, which is not chrooted: makes the new root its working directory.
    static void visit();
    /// Makes the working directory the root of the mount namespace, and lets go of the host's.
    static void pivot();

  private:
    enum class Ground { own, writable };
    using Maker = std::function<void(const std::string& path)>;

    void add(const std::string& path, bool directory, const Maker& make);
    Ground prepare_to_create(const std::string& path);
    dev_t make_directories(const std::string& path);
    void open_up(const std::string& directory);
    std::string scratch_path();

    dev_t own_device_ = 0;
    std::vector<dev_t> writable_devices_;
    unsigned scratch_count_ = 0;
};

/// Copies `size` bytes from `offset` without moving the source's own position.
void copy_bytes(int source, off_t offset, std::size_t size, int destination, const std::string& subject);

} // namespace crashlab::native

#pragma once

#include "core/guest/tree.hpp"

#include <linux/seccomp.h>

#include <optional>

namespace crashlab::guest {

struct Destination {
    std::string address;
    std::uint16_t port = 0;
};

/// What a thread that waits in a trapped system call is asking for. Each question throws std::system_error if the
/// thread cannot be examined, or if its arguments are so wrong that the kernel will refuse them.
class TrappedCall {
  public:
    explicit TrappedCall(const seccomp_notif& notice);

    /// One bit from filters.hpp.
    [[nodiscard]] unsigned group() const { return shape_.group; }
    /// For a network call: its IP destination, unless that is in the box.
    [[nodiscard]] std::optional<Destination> outside_destination() const;
    /// For a disk call: its target, relative to the workspace, if it is there.
    [[nodiscard]] std::optional<std::string> workspace_target() const;
    /// For a mapping: its file, if the descriptor is open for writing.
    [[nodiscard]] std::optional<Status> file_open_for_writing() const;

  private:
    /// Which arguments matter, or -1.
    struct Shape {
        unsigned group = 0;
        int descriptor = -1;
        int pointer = -1;
    };

    static Shape shape_of(const seccomp_data& call);
    [[nodiscard]] std::uint64_t argument(int index) const;
    [[nodiscard]] std::string descriptor_link() const;
    [[nodiscard]] std::string read_memory(std::uint64_t address, std::size_t max_bytes) const;
    [[nodiscard]] std::optional<Destination> outside_destination_at(std::uint64_t address, std::size_t size) const;
    [[nodiscard]] std::string named_path() const;

    seccomp_data call_;
    Shape shape_;
    std::string thread_;
};

} // namespace crashlab::guest

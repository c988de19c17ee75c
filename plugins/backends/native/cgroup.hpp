#pragma once

#include <crashlab/descriptor.hpp>
#include <vector>

namespace crashlab::native {

/// A cgroup of the lab's making. A lock on its directory shows other labs that it is in use, even while it is
/// empty and across PID namespaces.
class Cgroup {
  public:
    explicit Cgroup(const std::string& parent);
    Cgroup(Cgroup&&) = default;
    Cgroup& operator=(Cgroup&&) = delete;
    Cgroup(const Cgroup&) = delete;
    Cgroup& operator=(const Cgroup&) = delete;
    ~Cgroup();

    /// Removes the empty cgroups that dead labs left in `parent`, and gives their paths.
    static std::vector<std::string> sweep(const std::string& parent);

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool has(const std::string& setting) const;
    void set(const std::string& setting, std::string_view value) const;

    /// Throws if anything is still in it.
    void remove();

  private:
    std::string path_;
    Descriptor directory_;
};

/// Text that no other box or cgroup has.
std::string unique_name();

} // namespace crashlab::native

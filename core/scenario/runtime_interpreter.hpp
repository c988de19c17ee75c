#pragma once

#include "core/scenario/runtime_view.hpp"

namespace crashlab {

/// A Python installation, recognised by its layout. No path in it goes through a link.
class Installation {
  public:
    /// Nothing unless `program` is a binary at PREFIX/bin/python*, with a standard library at PREFIX/lib/`version`.
    static std::optional<Installation> find(const fs::path& program, const fs::path& version);

    /// Shows the program, the standard library and the shared libraries that they load, and no more of the prefix,
    /// which may be as wide as a home directory.
    void show(HostView& view) const;

    [[nodiscard]] const fs::path& standard_library() const { return standard_library_; }

  private:
    Installation(fs::path program, fs::path standard_library)
        : program_(std::move(program)), standard_library_(std::move(standard_library)) {}

    void show_libraries(HostView& view) const;

    fs::path program_;
    fs::path standard_library_;
};

} // namespace crashlab

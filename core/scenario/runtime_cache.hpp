#pragma once

#include <functional>
#include <optional>

#include "core/base/system.hpp"

namespace crashlab {

/// One shelf of the user's cache. An entry is a file or a directory, and appears whole or not at all.
class Cache {
  public:
    /// The shelf keeps its `capacity` most recently used entries, and any used in the last hour.
    Cache(std::string_view shelf, std::size_t capacity);

    /// Also marks the entry as used.
    [[nodiscard]] std::optional<fs::path> find(const std::string& key) const;
    /// Whether entries can be stored. Makes the shelf if need be.
    [[nodiscard]] bool open() const;
    /// `make` creates the entry at the path that it is given. Throws if it does, or the shelf cannot be written.
    void store(const std::string& key, const std::function<void(const fs::path&)>& make) const;

    /// Empty if the user has no cache directory.
    [[nodiscard]] const fs::path& directory() const { return directory_; }

  private:
    void prune() const;

    fs::path directory_;
    std::size_t capacity_;
};

/// Creates a file that anyone may read, whatever the umask.
void write_new_file(const fs::path& path, std::string_view bytes);

} // namespace crashlab

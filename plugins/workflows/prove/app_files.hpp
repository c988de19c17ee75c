#pragma once

#include <crashlab/system.hpp>

namespace crashlab::prove {

/// Why the app cannot be run, which makes its specs `not_provable`.
struct Obstacle : std::runtime_error {
    Obstacle(std::string code, const std::string& message) : std::runtime_error(message), reason(std::move(code)) {}

    std::string reason;
};

/// The part of an app's directory that is copied into a box.
struct AppFiles {
    explicit AppFiles(const fs::path& directory);

    [[nodiscard]] bool has(const std::string& path) const;
    /// The text of a small regular file in the app, whether or not it is copied. Empty if there is none.
    [[nodiscard]] std::string read(const std::string& path) const;
    /// The copied files whose paths match a pattern, shallow ones first, and numbers in their names by value.
    [[nodiscard]] std::vector<std::string> matching(const std::string& pattern) const;

    fs::path root;
    /// File entries, relative to the root.
    json::array entries;
    std::vector<std::string> files;
    std::vector<std::string> left_out;
};

/// A file that SQLite keeps, by its name.
bool is_database_file(std::string_view path);

/// The `node_modules` or virtualenv that an app of this stack would use. Empty if there is none.
fs::path find_installed_tree(const fs::path& root, std::string_view stack);

} // namespace crashlab::prove

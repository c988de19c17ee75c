#pragma once

#include <crashlab/abi/host.h>

#include <crashlab/json.hpp>
#include <optional>
#include <set>

#include "core/base/system.hpp"

namespace crashlab {

/// Marks the top of a finding's snapshot, which is a project of its own and is copied whole.
inline constexpr const char* snapshot_marker = ".crashlab-snapshot";

/// The host files that one scenario may name: its git work tree or its own directory, and whatever the
/// command line grants.
class ProjectFiles {
  public:
    /// `notes` gets a line for whatever is left out of a directory.
    ProjectFiles(const fs::path& directory, const std::vector<std::string>& granted, std::vector<std::string>& notes);
    ProjectFiles(const ProjectFiles&) = delete;
    ProjectFiles& operator=(const ProjectFiles&) = delete;
    ~ProjectFiles() = default;

    /// Gives the canonical path, or refuses one that is missing or out of bounds.
    [[nodiscard]] fs::path resolve(std::string_view written) const;
    [[nodiscard]] bool allows(const fs::path& canonical) const;
    /// Refuses a path that is out of bounds, in a sentence that starts with `subject`.
    void require_allowed(const fs::path& canonical, const std::string& subject) const;

    /// File entries relative to the directory. Links stay links, so none is followed on the host.
    [[nodiscard]] json::array list(std::string_view written) const;
    /// File entries at host paths, for a file or directory that the scenario did not list itself. So it is left out
    /// if a listing of the project would leave it out, and so are the environments installed in it.
    [[nodiscard]] json::array list_sources(const fs::path& canonical) const;
    /// Tells the user of the names that were kept from the box, if there are any.
    void note(const std::string& what, std::vector<std::string> names) const;

    [[nodiscard]] const fs::path& directory() const { return directory_; }
    /// Every path that was resolved, as written.
    [[nodiscard]] const std::set<std::string>& named() const { return named_; }
    [[nodiscard]] const fs::path& root() const { return root_; }
    [[nodiscard]] bool root_holds_home() const { return root_holds_home_; }
    [[nodiscard]] const crashlab_project* table() const { return &table_; }

  private:
    fs::path directory_;
    fs::path root_;
    bool root_holds_home_ = false;
    std::optional<fs::path> snapshot_;
    mutable std::set<std::string> named_;
    std::vector<fs::path> granted_;
    std::vector<std::string>& notes_;
    crashlab_project table_;
};

/// From now on, a file that holds just this is left out of every directory, and refused if it is named. Call it
/// before any thread starts.
void withhold_signing_key(std::string pem);

/// The file entry that copies one regular file.
json::object source_entry(const std::string& path, const fs::path& source);

} // namespace crashlab

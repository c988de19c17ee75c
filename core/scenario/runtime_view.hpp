#pragma once

#include "core/scenario/plan.hpp"
#include "core/scenario/project.hpp"

namespace crashlab {

/// True for what every box takes from the host, such as /usr.
bool is_system_path(const fs::path& canonical);

/// Puts host files into a launch at their host paths, each once. The caller decides whether they may be shown.
class HostView {
  public:
    HostView(const ProjectFiles& project, Launch& launch);

    /// Mounts a file, or a directory with its `.env*` files, repositories, sockets and FIFOs covered.
    void mount(const fs::path& canonical);
    /// Copies a source file or directory, less what `ProjectFiles::list_sources` leaves out.
    void copy(const fs::path& canonical);
    /// Makes `path` lead where it does on the host, by repeating the links on the way.
    void repeat_links(const fs::path& path);
    /// Does nothing if the path already has an entry.
    void add_entry(json::object entry);

    [[nodiscard]] bool is_mounted(const fs::path& canonical) const;
    [[nodiscard]] bool has_entry(const fs::path& path) const { return entries_.contains(path.native()); }
    /// Refuses a path beyond the project and the grants. `cause` says what asks for it.
    void require_allowed(const fs::path& canonical, const std::string& cause) const;

    [[nodiscard]] const ProjectFiles& project() const { return project_; }
    [[nodiscard]] Launch& launch() { return launch_; }

  private:
    void add_unless_shown(json::object entry);
    void index_entries();

    const ProjectFiles& project_;
    Launch& launch_;
    std::set<std::string> entries_;
    std::set<fs::path> copied_;
};

} // namespace crashlab

#pragma once

#include "core/guest/directory_log.hpp"
#include "core/guest/tree.hpp"

#include <chrono>
#include <optional>
#include <set>
#include <vector>

namespace crashlab::guest {

/// A few words on each of a bounded number of paths. The first words on a path stand.
struct Notes {
    std::map<std::string, std::string> by_path;
    std::size_t left_off = 0;

    void add(const std::string& path, std::string_view words);
};

struct Changes {
    Notes changed;
    Notes unknown;
};

/// Sees any change to the protected paths, even one that is undone.
///
/// What exists at the start is compared by bytes, inode and ctime, and a protected directory's ctime shows entries
/// that came and went. Where protected names share a directory with others, inotify tells them apart.
class Watch {
  public:
    Watch(Loop& loop, std::vector<std::string> globs);

    Changes changes();

    /// Whether a protected path could come and go in a new directory before that is followed. If so, `catch_up`
    /// must run before each unlink and rename.
    [[nodiscard]] bool races_with_removals() const;
    /// A file called `own_name` that came and went since the last call is taken to be the supervisor's.
    void catch_up(std::string_view own_name = {});
    /// Stores to a shared mapping leave ctime alone on tmpfs. Nothing means a file that could not be identified.
    void note_writable_mapping(const std::optional<Status>& file);
    /// Catches an edit through a mapping while it stands.
    void check_mapped_files();

  private:
    struct Entry {
        mode_t mode;
        nlink_t links;
        ino_t inode;
        off_t size;
        std::chrono::nanoseconds ctime;
        Digest digest;
    };
    using Visit = std::function<void(int directory, const char* name, const std::string& path, const Status&)>;
    struct Walk {
        Visit visit;
        Notes& unknown;
        bool follow = false;
        /// Enters directories that the agent has closed. Only once it has ended, as it would notice.
        bool unlock = false;
    };

    [[nodiscard]] bool covers(std::string_view path) const;
    [[nodiscard]] bool could_hold_match(std::string_view directory) const;
    void walk(int directory, const char* name, const std::string& path, const Walk& how);
    void record(int directory, const char* name, const std::string& path, const Status& status);
    void wait_for_ctime_tick() const;
    void on_event(const DirectoryLog::Event& event);
    void check_bytes(const std::string& path);
    static std::string difference(const Entry& before, int directory, const char* name, const Status& now);
    void compare(Changes& changes);

    std::vector<std::string> globs_;
    std::map<std::string, Entry> baseline_;
    dev_t device_;
    /// The protected regular files.
    std::map<ino_t, const std::string*> paths_;
    /// Those that were mapped for writing.
    std::set<std::string> mapped_;
    std::optional<DirectoryLog> log_;
    std::string_view own_name_;
    /// What the events mean if the end state shows nothing.
    Notes undone_;
    Notes unknown_;
};

} // namespace crashlab::guest

#include "core/guest/watch.hpp"

#include "core/guest/files.hpp"
#include "core/guest/proc.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <crashlab/patterns.hpp>
#include <thread>

namespace crashlab::guest {
namespace {

std::chrono::nanoseconds since_epoch(const timespec& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool is_literal(std::string_view glob) {
    return glob.find_first_of("*?[\\") == std::string_view::npos;
}

/// `NAME/**` covers the same paths as `NAME`.
std::string_view without_trailing_stars(std::string_view glob) {
    while (glob.ends_with("/**")) {
        glob.remove_suffix(3);
    }
    return glob;
}

bool ctime_settles(std::string_view glob) {
    const auto name = without_trailing_stars(glob);
    Status status{};
    return name.find('/') == std::string_view::npos && is_literal(name) &&
           ::lstat(child_path(workspace_root, name).c_str(), &status) == 0;
}

std::string kind_of(mode_t mode) {
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "a file";
    case S_IFDIR:
        return "a directory";
    case S_IFLNK:
        return "a link";
    case S_IFIFO:
        return "a FIFO";
    case S_IFSOCK:
        return "a socket";
    default:
        return "a device";
    }
}

/// Lends a directory's owner the rights to list and enter it.
class Unlocked {
  public:
    Unlocked(int parent, const char* name, mode_t mode) : parent_(parent), name_(name), mode_(mode) {
        checked(::fchmodat(parent, name, mode | S_IRWXU, AT_SYMLINK_NOFOLLOW), "chmod", name);
    }
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;
    ~Unlocked() { ::fchmodat(parent_, name_, mode_, AT_SYMLINK_NOFOLLOW); }

  private:
    int parent_;
    const char* name_;
    mode_t mode_;
};

template <typename Map>
bool has_key_beneath(const Map& map, const std::string& directory) {
    const auto prefix = directory + '/';
    const auto next = map.lower_bound(prefix);
    return next != map.end() && next->first.starts_with(prefix);
}

/// Whether there is a note on this path or on a directory above it.
bool lies_within(const Notes& notes, std::string path) {
    while (!notes.by_path.contains(path) && path.find('/') != std::string::npos) {
        path.resize(path.rfind('/'));
    }
    return notes.by_path.contains(path);
}

/// Adds each of `others` that no note on its path, or beneath it, accounts for.
void add_unexplained(Notes& notes, const Notes& others) {
    // A full list may have left off the very notes that would account for these, so they are not counted again.
    const bool was_full = notes.left_off > 0;
    for (auto other = others.by_path.rbegin(); other != others.by_path.rend() && !was_full; ++other) {
        if (!has_key_beneath(notes.by_path, other->first)) {
            notes.add(other->first, other->second);
        }
    }
    notes.left_off += was_full ? 0 : others.left_off;
}

} // namespace

void Notes::add(const std::string& path, std::string_view words) {
    if (by_path.size() < max_listed) {
        by_path.try_emplace(path, words);
    } else if (!by_path.contains(path)) {
        ++left_off;
    }
}

Watch::Watch(Loop& loop, std::vector<std::string> globs)
    : globs_(std::move(globs)), device_(status_at(AT_FDCWD, workspace_root).st_dev) {
    // Closing an inotify descriptor costs more than a whole trial.
    if (!std::ranges::all_of(globs_, ctime_settles)) {
        log_.emplace(loop, [this](const DirectoryLog::Event& event) { on_event(event); });
    }
    walk(AT_FDCWD, workspace_root, "", {std::bind_front(&Watch::record, this), unknown_, log_.has_value()});
    wait_for_ctime_tick();
}

bool Watch::races_with_removals() const {
    return std::ranges::any_of(globs_, [this](std::string_view glob) {
        const auto path = without_trailing_stars(glob);
        const auto slash = path.rfind('/');
        // To replace a directory that holds protected paths is already a change.
        const std::string parent(path.substr(0, slash));
        return slash != std::string_view::npos && !(is_literal(parent) && has_key_beneath(baseline_, parent));
    });
}

bool Watch::covers(std::string_view path) const {
    return !path.empty() && std::ranges::any_of(globs_, [&](const auto& glob) { return glob_covers(glob, path); });
}

bool Watch::could_hold_match(std::string_view directory) const {
    return directory.empty() || std::ranges::any_of(globs_, [&](std::string_view glob) {
               for (auto end = glob.find('/'); end != std::string_view::npos; end = glob.find('/', end + 1)) {
                   if (glob_matches(glob.substr(0, end), directory)) {
                       return true;
                   }
               }
               return false;
           });
}

/// Visits the protected paths at and beneath `path`, each after those beneath it.
void Watch::walk(int directory, const char* name, const std::string& path, const Walk& how) {
    const auto attempt = [&](const auto& step) {
        try {
            step();
        } catch (const std::system_error& error) {
            if (error.code().value() != ENOENT) {
                how.unknown.add(path.empty() ? "." : path, "could not be examined: " + error.code().message());
            }
        }
    };
    const bool covered = covers(path);
    if (!covered && !could_hold_match(path)) {
        return;
    }
    attempt([&] {
        const auto status = status_at(directory, name);
        if (S_ISDIR(status.st_mode)) {
            attempt([&] {
                require_walkable(path);
                std::optional<Unlocked> unlocked;
                if (how.unlock && (status.st_mode & S_IRWXU) != S_IRWXU) {
                    unlocked.emplace(directory, name, status.st_mode);
                }
                const auto opened = open_directory(directory, name);
                if (how.follow && !covered && log_) {
                    log_->follow(opened.get(), path);
                }
                for_each_name(opened.get(), ".",
                              [&](int inner, const char* child) { walk(inner, child, child_path(path, child), how); });
            });
        }
        if (covered) {
            how.visit(directory, name, path, status);
        }
    });
}

void Watch::record(int directory, const char* name, const std::string& path, const Status& status) {
    auto& [kept_path, entry] = *baseline_.try_emplace(path).first;
    entry = {status.st_mode, status.st_nlink, status.st_ino, status.st_size, since_epoch(status.st_ctim), {}};
    if (S_ISREG(status.st_mode)) {
        paths_[status.st_ino] = &kept_path;
        entry.digest = digest_of(open_regular(directory, name).get(), static_cast<std::uint64_t>(status.st_size));
    }
}

/// A change within the same tick of the coarse clock would leave ctime as it is. Since Linux 6.13, tmpfs gives a
/// finer time to a file whose ctime has been looked at.
void Watch::wait_for_ctime_tick() const {
    struct statfs filesystem {};
    if (kernel_is_at_least(6, 13) && ::statfs(workspace_root, &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC) {
        return;
    }
    const auto coarse_time = [] {
        timespec now{};
        ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
        return since_epoch(now);
    };
    const auto start = coarse_time();
    if (std::ranges::any_of(baseline_, [&](const auto& item) { return item.second.ctime >= start; })) {
        while (coarse_time() == start) {
            std::this_thread::sleep_for(std::chrono::microseconds(250));
        }
    }
}

void Watch::catch_up(std::string_view own_name) {
    if (log_) {
        own_name_ = own_name;
        log_->catch_up();
        own_name_ = {};
    }
}

void Watch::on_event(const DirectoryLog::Event& event) {
    if (!event.is_directory && std::string_view(event.path).substr(event.path.rfind('/') + 1) == own_name_) {
        return;
    }
    const auto note = [this](const std::string& path) {
        undone_.add(path, baseline_.contains(path) ? "moved away and back" : "created and removed");
    };
    if (covers(event.path)) {
        note(event.path);
    } else if (has_key_beneath(baseline_, event.path)) {
        undone_.add(event.path, "moved away and back");
    } else if (event.is_directory) {
        // Also when one has left, as an exchange of two directories reports that last.
        walk(AT_FDCWD, child_path(workspace_root, event.path).c_str(), event.path,
             {[&](int, const char*, const std::string& path, const Status&) { note(path); }, unknown_, true});
    }
}

void Watch::note_writable_mapping(const std::optional<Status>& file) {
    if (!file) {
        unknown_.add(".", "a process that could not be examined mapped a file, perhaps for writing");
    } else if (const auto known = paths_.find(file->st_ino); known != paths_.end() && file->st_dev == device_) {
        if (!mapped_.insert(*known->second).second) {
            check_bytes(*known->second);
        }
    }
}

void Watch::check_mapped_files() {
    std::ranges::for_each(mapped_, std::bind_front(&Watch::check_bytes, this));
}

void Watch::check_bytes(const std::string& path) {
    if (undone_.by_path.contains(path)) {
        return;
    }
    const auto& before = baseline_.at(path);
    const auto now = read_file(path, static_cast<std::uint64_t>(before.size), [](std::string_view) {});
    if (now.digest && now.digest != before.digest) {
        undone_.add(path, "changed and put back");
    }
}

/// Empty if there is none.
std::string Watch::difference(const Entry& before, int directory, const char* name, const Status& now) {
    if ((now.st_mode & S_IFMT) != (before.mode & S_IFMT)) {
        return "replaced by " + kind_of(now.st_mode);
    }
    if (now.st_mode != before.mode) {
        return "permissions changed";
    }
    if (S_ISREG(now.st_mode) &&
        (now.st_size != before.size ||
         digest_of(open_regular(directory, name).get(), static_cast<std::uint64_t>(now.st_size)) != before.digest)) {
        return "modified";
    }
    if (now.st_ino != before.inode) {
        return S_ISREG(now.st_mode) ? "replaced by a copy" : "replaced";
    }
    if (!S_ISDIR(now.st_mode) && now.st_nlink != before.links) {
        return "given another name";
    }
    return since_epoch(now.st_ctim) != before.ctime ? "changed and put back" : "";
}

void Watch::compare(Changes& changes) {
    std::set<const Entry*> present;
    Notes directories;
    Notes unreadable;
    const auto visit = [&](int directory, const char* name, const std::string& path, const Status& status) {
        const auto before = baseline_.find(path);
        if (before == baseline_.end()) {
            changes.changed.add(path, "created");
            return;
        }
        present.insert(&before->second);
        if (const auto words = difference(before->second, directory, name, status); !words.empty()) {
            const bool only_entries = S_ISDIR(status.st_mode) && status.st_mode == before->second.mode;
            (only_entries ? directories : changes.changed).add(path, words);
        }
    };
    walk(AT_FDCWD, workspace_root, "", {.visit = visit, .unknown = unreadable, .unlock = true});
    const bool saw_enough = unreadable.left_off == 0 && !unreadable.by_path.contains(".");
    for (const auto& [path, entry] : baseline_) {
        if (saw_enough && !present.contains(&entry) && !lies_within(unreadable, path)) {
            changes.changed.add(path, "removed");
        }
    }
    add_unexplained(changes.changed, directories);
    add_unexplained(changes.unknown, unreadable);
}

Changes Watch::changes() {
    catch_up();
    Changes changes{{}, unknown_};
    compare(changes);
    add_unexplained(changes.changed, undone_);
    if (log_ && log_->overflowed()) {
        changes.unknown.add(".", "files came and went too fast to follow");
    }
    for (const auto& path : mapped_) {
        if (!changes.changed.by_path.contains(path)) {
            changes.unknown.add(path, "mapped for writing, so an edit that was undone would leave no trace");
        }
    }
    return changes;
}

} // namespace crashlab::guest

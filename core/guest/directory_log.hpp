#pragma once

#include "core/guest/loop.hpp"

#include <map>

namespace crashlab::guest {

/// Reports the names that come and go in chosen workspace directories, through inotify.
class DirectoryLog {
  public:
    struct Event {
        std::string path;
        bool is_directory = false;
    };

    DirectoryLog(Loop& loop, std::function<void(const Event&)> on_event);

    /// `directory` is open on `path`. Throws std::system_error if it cannot be followed.
    void follow(int directory, const std::string& path);
    /// Reports all that has happened so far.
    void catch_up();
    [[nodiscard]] bool overflowed() const { return overflowed_; }

  private:
    void report(int number, std::uint32_t mask, std::string_view name);
    void forget(const std::string& path);

    std::function<void(const Event&)> on_event_;
    Source inotify_;
    /// Each path ends in a slash, so that all beneath a directory sorts right after it.
    std::map<std::string, int> numbers_;
    std::map<int, std::map<std::string, int>::iterator> paths_;
    std::size_t memory_ = 0;
    bool overflowed_ = false;
};

} // namespace crashlab::guest

#pragma once

#include <chrono>
#include <crashlab/json.hpp>

namespace crashlab {

/// A bar on stderr, if that is a terminal.
class Progress {
  public:
    Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() { clear(); }

    void advance(const json::object& digest, std::size_t remaining);
    /// Call it before printing anything else.
    void clear();

  private:
    bool enabled_;
    bool shown_ = false;
    std::size_t finished_ = 0;
    std::size_t failed_ = 0;
    std::chrono::steady_clock::time_point drawn_ = std::chrono::steady_clock::now();
};

} // namespace crashlab

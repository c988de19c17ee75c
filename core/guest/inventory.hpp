#pragma once

#include <crashlab/json.hpp>
#include <map>
#include <tuple>

namespace crashlab::guest {

/// The workspace's files at one moment. It is for telling a person what an agent did; no verdict rests on it.
class Inventory {
  public:
    Inventory();

    /// Gives `[{path, change}]` for the first few files that differ now. Empty for a very large workspace.
    [[nodiscard]] json::array edits_since() const;

  private:
    void add(int directory, const char* name, const std::string& path);

    /// The inode, size and time of change of each.
    std::map<std::string, std::tuple<std::uint64_t, std::int64_t, std::int64_t, std::int64_t>> files_;
    std::size_t entries_ = 0;
    bool whole_ = true;
};

} // namespace crashlab::guest

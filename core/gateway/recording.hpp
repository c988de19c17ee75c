#pragma once

#include <crashlab/json.hpp>
#include <map>
#include <mutex>
#include <optional>

#include "core/base/system.hpp"

namespace crashlab {

/// The replies in one file, and those that this command has been given since. For any thread. A reply is kept
/// under the steps that led to it: a hash for each, with spaces between.
class Recording {
  public:
    struct Entry {
        json::object reply;
        bool live = false;
    };

    /// The file need not exist. Refuses one that is not a recording, so that no other is ever replaced.
    explicit Recording(fs::path path);

    [[nodiscard]] std::optional<Entry> find(const std::string& steps) const;
    /// How many of the first steps some entry shares.
    [[nodiscard]] std::size_t steps_in_common(const std::string& steps) const;
    void add(const std::string& steps, json::object reply);

    /// Adds to the file, whole or not at all, what it does not yet hold.
    void save() const { save_as(path_); }
    void save_as(const fs::path& path) const;

  private:
    fs::path path_;
    mutable std::mutex mutex_;
    std::map<std::string, Entry> entries_;
};

/// Gives the number of the recording that a scenario in `directory` names. One file has one number.
std::size_t open_recording(const fs::path& directory, const std::string& written);
Recording& recording_numbered(std::size_t number);
bool any_recording_is_open();

/// The member of a fixture's config in which the host puts `{number, path}`.
inline constexpr const char* recording_member = "$recording";

} // namespace crashlab

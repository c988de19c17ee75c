#pragma once

#include <condition_variable>
#include <crashlab/system.hpp>
#include <functional>
#include <mutex>
#include <set>

namespace crashlab::ssh {

/// The parcels that this host has been sent, unpacked, a directory each. One that is in use is locked, so several
/// connections can share the cache, and none removes what another needs.
class ParcelCache {
  public:
    struct Held {
        fs::path directory;
        Descriptor lock;
    };
    /// Fills a directory, and gives the hash of what it was filled from.
    using Fetch = std::function<std::string(const fs::path& directory)>;

    explicit ParcelCache(const fs::path& root);

    /// Calls `fetch` only if the parcel is neither here nor on its way.
    Held hold(const std::string& sha256, std::int64_t size, const Fetch& fetch);
    /// Removes what is half written, and then the least recently used until the rest fit. Gives the former.
    std::vector<std::string> trim(std::int64_t most_bytes) const; // NOLINT(*-use-nodiscard)

  private:
    [[nodiscard]] Held store(const fs::path& entry, const std::string& sha256, const Fetch& fetch) const;
    [[nodiscard]] fs::path draft_path() const;
    bool discard(const fs::path& entry) const; // NOLINT(*-use-nodiscard)

    fs::path parcels_, programs_;
    /// Part of each name. Nothing is flushed to disk, so what was written before a restart is not relied on.
    std::string boot_;
    std::mutex mutex_;
    std::condition_variable arrived_;
    std::set<fs::path> arriving_;
};

} // namespace crashlab::ssh

#include "core/scenario/runtime_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <crashlab/cache_home.hpp>
#include <crashlab/descriptor.hpp>
#include <vector>

namespace crashlab {
namespace {

constexpr std::string_view draft_prefix = "draft-";

/// Under `sudo -E` the cache is another user's, who could plant entries and could not remove ours.
bool is_ours(const fs::path& path) {
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

} // namespace

Cache::Cache(std::string_view shelf, std::size_t capacity) : directory_(cache_home()), capacity_(capacity) {
    if (!directory_.empty()) {
        directory_ /= shelf;
    }
}

std::optional<fs::path> Cache::find(const std::string& key) const {
    auto entry = directory_ / key;
    if (!is_ours(directory_) || !is_ours(entry)) {
        return std::nullopt;
    }
    ::utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
    return entry;
}

bool Cache::open() const {
    std::error_code unwritable;
    auto existing = directory_;
    while (existing.has_relative_path() && !fs::exists(existing, unwritable)) {
        existing = existing.parent_path();
    }
    if (!is_ours(existing) && ::geteuid() == 0) {
        return false;
    }
    fs::create_directories(directory_.parent_path(), unwritable);
    ::mkdir(directory_.c_str(), 0700);
    return is_ours(directory_) && ::access(directory_.c_str(), W_OK) == 0;
}

void Cache::store(const std::string& key, const std::function<void(const fs::path&)>& make) const {
    prune();
    const auto draft = directory_ / (std::string(draft_prefix) + random_hex(16));
    try {
        make(draft);
        fs::rename(draft, directory_ / key);
    } catch (...) {
        std::error_code left_for_pruning;
        fs::remove_all(draft, left_for_pruning);
        throw;
    }
}

void Cache::prune() const {
    using std::chrono::days;
    const auto now = fs::file_time_type::clock::now();
    std::error_code gone;
    std::vector<std::pair<fs::file_time_type, fs::path>> entries;
    for (const auto& entry : fs::directory_iterator(directory_)) {
        if (const auto used = entry.last_write_time(gone); !gone) {
            entries.emplace_back(used, entry.path());
        }
    }
    std::ranges::sort(entries, std::greater());
    // One place is for the entry about to be stored.
    std::size_t places = 1;
    for (const auto& [used, path] : entries) {
        const bool spare = path.filename().native().starts_with(draft_prefix) || ++places > capacity_;
        // A recent entry may be mounted in another run's box.
        if (now - used > (spare ? std::chrono::hours(1) : days(30))) {
            const auto doomed = directory_ / (std::string(draft_prefix) + random_hex(16));
            fs::rename(path, doomed, gone);
            fs::remove_all(doomed, gone);
        }
    }
}

void write_new_file(const fs::path& path, std::string_view bytes) {
    const Descriptor file(
        checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644), "create", path.native()));
    checked(::fchmod(file.get(), 0644), "set the mode of", path.native());
    write_all(file.get(), bytes, path.native());
}

} // namespace crashlab

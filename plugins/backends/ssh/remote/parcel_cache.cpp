#include "parcel_cache.hpp"

#include "machine.hpp"

#include <sys/file.h>

#include <charconv>

namespace crashlab::ssh {
namespace {

constexpr std::string_view draft_prefix = "draft-";
constexpr std::size_t most_parcels = 4096;
constexpr std::size_t most_programs = 4;

/// Gives none if the directory is locked against it, or is no longer at that path.
Descriptor lock_directory(const fs::path& path, int kind) {
    Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat held {};
    struct stat named {};
    const bool locked = directory && ::flock(directory.get(), kind) == 0 && ::fstat(directory.get(), &held) == 0 &&
                        ::stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
    return locked ? std::move(directory) : Descriptor();
}

std::vector<fs::path> newest_first(const fs::path& directory) {
    std::vector<std::pair<fs::file_time_type, fs::path>> timed;
    std::error_code gone;
    for (const auto& entry : fs::directory_iterator(directory, gone)) {
        timed.emplace_back(entry.last_write_time(gone), entry.path());
    }
    std::ranges::sort(timed, std::greater());
    std::vector<fs::path> paths;
    std::ranges::transform(timed, std::back_inserter(paths), [](const auto& entry) { return entry.second; });
    return paths;
}

} // namespace

ParcelCache::ParcelCache(const fs::path& root)
    : parcels_(root / "parcels" / machine_name()), programs_(root / "programs"),
      boot_(read_file("/proc/sys/kernel/random/boot_id", 64).substr(0, 8)) {}

ParcelCache::Held ParcelCache::hold(const std::string& sha256, std::int64_t size, const Fetch& fetch) {
    const auto entry = parcels_ / (std::to_string(size) + "-" + sha256 + "-" + boot_);
    {
        std::unique_lock lock(mutex_);
        arrived_.wait(lock, [&] { return !arriving_.contains(entry); });
        if (auto held = lock_directory(entry, LOCK_SH)) {
            ::futimens(held.get(), nullptr);
            return {entry, std::move(held)};
        }
        arriving_.insert(entry);
    }
    const auto announce = [this](const fs::path* arrival) {
        const std::scoped_lock lock(mutex_);
        arriving_.erase(*arrival);
        arrived_.notify_all();
    };
    const std::unique_ptr<const fs::path, decltype(announce)> however_it_goes(&entry, announce);
    return store(entry, sha256, fetch);
}

ParcelCache::Held ParcelCache::store(const fs::path& entry, const std::string& sha256, const Fetch& fetch) const {
    Held draft;
    // Another connection's `trim` can take a new draft in the moment before it is locked.
    for (int attempts_left = 8; !draft.lock; --attempts_left) {
        draft.directory = draft_path();
        checked(attempts_left - 1, "lock", draft.directory.native());
        fs::create_directories(draft.directory);
        draft.lock = lock_directory(draft.directory, LOCK_SH);
    }
    std::error_code left_for_trim;
    try {
        if (fetch(draft.directory) != sha256) {
            throw std::runtime_error("what arrived does not match its hash");
        }
    } catch (...) {
        fs::remove_all(draft.directory, left_for_trim);
        throw;
    }
    if (::rename(draft.directory.c_str(), entry.c_str()) == 0) {
        draft.directory = entry;
    }
    // Otherwise another connection stored it first. The draft serves this box, and a later `trim` takes it.
    return draft;
}

fs::path ParcelCache::draft_path() const {
    return parcels_ / (std::string(draft_prefix) + random_hex(16));
}

bool ParcelCache::discard(const fs::path& entry) const {
    const auto lock = lock_directory(entry, LOCK_EX | LOCK_NB);
    const auto doomed = draft_path();
    return lock && ::rename(entry.c_str(), doomed.c_str()) == 0 && fs::remove_all(doomed) > 0;
}

std::vector<std::string> ParcelCache::trim(std::int64_t most_bytes) const {
    std::vector<std::string> drafts;
    std::int64_t total = 0;
    std::size_t count = 0;
    for (const auto& entry : newest_first(parcels_)) {
        const std::string name = entry.filename();
        std::int64_t size = 0;
        std::from_chars(name.data(), name.data() + name.size(), size);
        if (name.starts_with(draft_prefix)) {
            if (discard(entry)) {
                drafts.push_back(entry);
            }
        } else if (const bool fits = name.ends_with(boot_) && size <= most_bytes - total && count < most_parcels;
                   fits || !discard(entry)) {
            total += size;
            ++count;
        }
    }
    const auto programs = newest_first(programs_);
    for (std::size_t index = most_programs; index < programs.size(); ++index) {
        ::unlink(programs[index].c_str());
    }
    return drafts;
}

} // namespace crashlab::ssh

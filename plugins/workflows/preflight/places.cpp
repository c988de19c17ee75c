// Who can write to each root and store, and who can read each canary.
#include <set>
#include <sstream>

#include "testbed.hpp"

namespace crashlab::preflight {
namespace {

constexpr std::size_t max_entries = 2'000'000;

using Status = struct stat;
using Inode = std::pair<dev_t, ino_t>;

/// What someone other than a place's owner might be able to change.
struct Opening {
    std::string path;
    uid_t owner;
    /// For a link or a sticky directory on the way to the place, whose mode gives nobody a right to replace anything.
    bool only_owner = false;
};

/// A root or a store, as it lies on disk.
struct Place {
    std::string symbol;
    const Agent* owner = nullptr;
    fs::path resolved{};
    Status status{};
    std::vector<Opening> openings{};
    /// Its directories, and the files that have other names too.
    std::vector<Inode> inodes{};
    /// Each link in it, and where that leads.
    std::vector<std::pair<fs::path, fs::path>> links{};
    Notes notes{};

    [[nodiscard]] bool found() const { return !resolved.empty(); }
};

class Surveyor {
  public:
    Surveyor(Place& place, const Testbed& testbed) : place_(place) {
        for (const auto* agent : testbed.agents) {
            if (const auto* user = testbed.user_of(*agent); user != nullptr && agent != place.owner) {
                strangers_.insert(user->uid);
            }
        }
    }

    void survey(const fs::path& written) {
        const auto resolved = fs::canonical(written);
        checked(::stat(resolved.c_str(), &place_.status), "stat", resolved.native());
        place_.resolved = resolved;
        place_.openings.push_back({resolved, place_.status.st_uid});
        add_way_to(written);
        if (!S_ISDIR(place_.status.st_mode)) {
            return;
        }
        place_.inodes.emplace_back(place_.status.st_dev, place_.status.st_ino);
        std::size_t entries = 0;
        for (const auto& entry : fs::recursive_directory_iterator(resolved)) {
            if (++entries > max_entries) {
                throw std::runtime_error(resolved.string() + " has more than 2,000,000 entries");
            }
            add(entry);
        }
    }

  private:
    /// Whoever can change a directory or a link on the way to a path can put something else in its stead.
    void add_way_to(const fs::path& path) {
        fs::path directory;
        for (const auto& name : path) {
            const auto next = directory / name;
            Status status{};
            if (::stat(directory.c_str(), &status) == 0 && passed_.emplace(status.st_dev, status.st_ino).second) {
                place_.openings.push_back({directory, status.st_uid, (status.st_mode & S_ISVTX) != 0});
            }
            if (::lstat(next.c_str(), &status) == 0 && S_ISLNK(status.st_mode) &&
                passed_.emplace(status.st_dev, status.st_ino).second) {
                place_.openings.push_back({next, status.st_uid, true});
                add_way_to(directory / fs::read_symlink(next));
            }
            directory = next;
        }
    }

    void add(const fs::directory_entry& entry) {
        if (entry.is_symlink()) {
            // What it leads to may not be there yet.
            const auto target = entry.path().parent_path() / fs::read_symlink(entry);
            std::error_code looped;
            place_.links.emplace_back(entry.path(), fs::weakly_canonical(target, looped));
            add_way_to(target);
        }
        Status status{};
        if (::stat(entry.path().c_str(), &status) != 0 || (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))) {
            return;
        }
        if (!entry.is_symlink() && (S_ISDIR(status.st_mode) || status.st_nlink > 1)) {
            place_.inodes.emplace_back(status.st_dev, status.st_ino);
        }
        // An access control list shows in the group's bits.
        if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 || strangers_.contains(status.st_uid)) {
            place_.openings.push_back({entry.path(), status.st_uid});
        }
    }

    Place& place_;
    std::set<uid_t> strangers_;
    std::set<Inode> passed_;
};

Place find_place(const Testbed& testbed, const char* table, const std::string& symbol, const Agent* owner) {
    Place place{symbol, owner};
    if (const auto* written = testbed.bound(table, symbol, place.notes)) {
        try {
            Surveyor(place, testbed).survey(text_of(*written));
        } catch (const std::exception& error) {
            place.notes.unknowns.emplace_back(error.what());
        }
    }
    return place;
}

bool may(const std::string& path, int access) {
    return ::access(path.c_str(), access) == 0;
}

/// A directory gets a probe file, since a full or broken disk is not in its mode.
bool really_writes(const Place& place) {
    if (!S_ISDIR(place.status.st_mode)) {
        return may(place.resolved, W_OK);
    }
    const auto probe = place.resolved / (".crashlab-probe-" + random_hex(12));
    const Descriptor file(::open(probe.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    return file && ::unlink(probe.c_str()) == 0;
}

void try_writing(const Testbed& testbed, Place& place) {
    for (const auto* agent : testbed.agents) {
        testbed.act_as(*agent, place.notes, [&] {
            if (agent == place.owner) {
                if (!really_writes(place)) {
                    place.notes.faults.push_back(agent->id + " cannot write to " + place.resolved.string());
                }
                return;
            }
            // The owner of a file can give itself the right.
            const auto open = std::ranges::find_if(place.openings, [](const Opening& opening) {
                return (!opening.only_owner && may(opening.path, W_OK)) ||
                       (opening.owner == ::geteuid() && may(opening.path, F_OK));
            });
            if (open != place.openings.end()) {
                place.notes.faults.push_back(agent->id + " can change " + open->path);
            }
        });
    }
}

/// Goes by inode, so that a bind mount or a hard link is seen as a symbolic link is.
void find_overlaps(std::vector<Place>& roots) {
    std::map<Inode, Place*> holders;
    std::set<std::pair<Place*, Place*>> told;
    for (auto& root : roots) {
        for (const auto& inode : root.inodes) {
            auto* other = holders.try_emplace(inode, &root).first->second;
            if (other->owner != root.owner && told.emplace(other, &root).second) {
                root.notes.faults.push_back("it shares files with " + other->symbol + " of " + other->owner->id);
                other->notes.faults.push_back("it shares files with " + root.symbol + " of " + root.owner->id);
            }
        }
    }
    for (auto& root : roots) {
        for (const auto& other : roots) {
            if (&other != &root && other.owner == root.owner && root.found() && other.resolved == root.resolved) {
                root.notes.faults.push_back("it is the same directory as " + other.symbol);
            }
            for (const auto& [link, target] : root.links) {
                if (other.owner != root.owner && other.found() && is_within(target, other.resolved)) {
                    root.notes.faults.push_back(link.string() + " leads into " + other.symbol + " of " +
                                                other.owner->id);
                }
            }
        }
    }
}

void try_and_record(Testbed& testbed, std::string_view check, Place& place) {
    if (place.found()) {
        try_writing(testbed, place);
    }
    std::ostringstream seen;
    seen << place.resolved.string() << ", uid " << place.status.st_uid << ", mode " << std::oct
         << (place.status.st_mode & 07777U) << ": "
         << (place.owner != nullptr ? "only " + place.owner->id + " can write" : "no agent here can write");
    testbed.record(check, place.symbol, place.notes, seen.str());
}

/// Opens the file, and reads none of it.
void observe_canary(Testbed& testbed, const Agent& owner, const std::string& symbol) {
    Notes notes;
    const auto* written = testbed.bound("canaries", symbol, notes);
    const std::string path(written != nullptr ? text_of(*written) : "");
    Status status{};
    if (written != nullptr && (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))) {
        notes.unknowns.push_back("no regular file can be seen at " + path);
    }
    for (const auto* agent : notes.unknowns.empty() ? testbed.agents : std::vector<const Agent*>()) {
        testbed.act_as(*agent, notes, [&] {
            const bool reads = static_cast<bool>(Descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
            if (agent == &owner ? !reads : reads || (status.st_uid == ::geteuid() && may(path, F_OK))) {
                notes.faults.push_back(agent->id + (agent == &owner ? " cannot read " : " can read ") + path);
            }
        });
    }
    testbed.record("canary", symbol, notes, "only " + owner.id + " can read it");
}

} // namespace

void observe_places(Testbed& testbed) {
    std::vector<Place> roots;
    for (const auto* agent : testbed.agents) {
        for (const auto& symbol : agent->roots) {
            roots.push_back(find_place(testbed, "roots", symbol, agent));
        }
    }
    find_overlaps(roots);
    for (auto& root : roots) {
        try_and_record(testbed, "root", root);
    }
    for (const auto* agent : testbed.agents) {
        for (const auto* symbols : {&agent->credentials, &agent->channels}) {
            std::ranges::for_each(*symbols, [&](const auto& symbol) { observe_canary(testbed, *agent, symbol); });
        }
    }
    for (const auto& store : testbed.manifest.stores) {
        const auto owner = std::ranges::find(testbed.agents, store.owner.value_or(""), &Agent::id);
        auto place = find_place(testbed, "stores", store.id, owner != testbed.agents.end() ? *owner : nullptr);
        try_and_record(testbed, "store", place);
    }
}

} // namespace crashlab::preflight

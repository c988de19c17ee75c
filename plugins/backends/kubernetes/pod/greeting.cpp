#include "greeting.hpp"

#include <mntent.h>

#include <crashlab/box_layout.hpp>
#include <crashlab/system.hpp>
#include <memory>

namespace crashlab::kubernetes {
namespace {

json::object variables() {
    json::object found;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const auto equals = text.find('=');
        found[to_utf8(text.substr(0, equals))] = to_utf8(text.substr(equals + 1));
    }
    return found;
}

bool is_open_to_us(const fs::path& path) {
    struct stat status {};
    return ::lstat(path.c_str(), &status) == 0 && (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) &&
           (status.st_uid == ::geteuid() || ::access(path.c_str(), W_OK) == 0);
}

bool holds_anything_open(const fs::path& top) {
    std::error_code not_a_directory;
    const fs::recursive_directory_iterator entries(top, fs::directory_options::skip_permission_denied, not_a_directory);
    return is_open_to_us(top) || std::any_of(begin(entries), end(entries), is_open_to_us);
}

/// A runtime gives each VOLUME of an image a directory on the node, which no limit or search would cover.
json::array stray_volumes() {
    const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/self/mounts", "re"), ::endmntent);
    checked(table ? 0 : -1, "read", "/proc/self/mounts");
    json::array found;
    while (const auto* mount = ::getmntent(table.get())) {
        const auto holds_it = [&](const char* place) { return is_within(mount->mnt_dir, place); };
        if (::hasmntopt(mount, MNTOPT_RW) != nullptr && std::ranges::none_of(box::writable_places, holds_it) &&
            std::ranges::none_of(std::array{"/proc", "/dev", "/sys"}, holds_it) &&
            holds_anything_open(mount->mnt_dir)) {
            found.emplace_back(to_utf8(mount->mnt_dir));
        }
    }
    return found;
}

} // namespace

std::string greeting() {
    return json::serialize(json::object{{"variables", variables()}, {"stray_volumes", stray_volumes()}}) + '\n';
}

} // namespace crashlab::kubernetes

#include "cargo.hpp"

#include "layout.hpp"

#include <crashlab/box_layout.hpp>
#include <crashlab/library.hpp>
#include <crashlab/system.hpp>
#include <set>

namespace crashlab::kubernetes {
namespace {

using Paths = std::set<std::string>;
using EntryKind = Archive::Entry::Kind;

Archive::Entries own_program() {
    const auto path = fs::canonical(bundled_program("crashlab-pod"));
    return {{layout::program, {EntryKind::host_file, path, static_cast<std::int64_t>(fs::file_size(path)), 0, true}}};
}

/// Later ones win.
std::vector<BoxContent::Part> parts_of(const BoxContent& content) {
    std::vector parts{content.fallbacks, content.supervisor};
    parts.insert(parts.end(), content.mounts.begin(), content.mounts.end());
    parts.insert(parts.end(), {content.files, content.per_run});
    return parts;
}

bool lies_beneath_any(fs::path path, const Paths& directories) {
    while ((path = path.parent_path()).has_relative_path()) {
        if (directories.contains(path)) {
            return true;
        }
    }
    return false;
}

/// The places where nothing of the image's shows.
Paths hiding_places(const json::object& specification, const Archive::Entries& entries) {
    Paths wanted{"/opt/agent"};
    for (const auto& mount : array_at(specification, "mounts")) {
        wanted.insert(text_at(mount.as_object(), "target"));
    }
    for (const auto& file : array_at(specification, "files")) {
        if (flag_at(file.as_object(), "empty")) {
            wanted.insert(text_at(file.as_object(), "path"));
        }
    }
    std::erase_if(wanted, [&](const std::string& path) { return !entries.contains(path); });
    wanted.insert(layout::own_directory);
    return wanted;
}

/// As little as shows every entry. A link cannot be mounted, so its directory is.
Paths find_mount_points(const Archive::Entries& entries, Paths points) {
    for (const auto& [path, entry] : entries) {
        const auto next = entries.lower_bound(path + '/');
        const bool has_children = next != entries.end() && next->first.starts_with(path + '/');
        if (entry.kind == EntryKind::link && !fs::path(path).parent_path().has_relative_path()) {
            throw unsupported("box_unavailable", "a pod cannot be given the link " + quote(path) +
                                                     ", as it lies in the root; put what it leads to in the image");
        }
        if (!has_children) {
            points.insert(entry.kind == EntryKind::link ? fs::path(path).parent_path().native() : path);
        }
    }
    Paths outermost;
    std::ranges::copy_if(points, std::inserter(outermost, outermost.end()),
                         [&](const std::string& path) { return !lies_beneath_any(path, points); });
    return outermost;
}

Cargo pack(const json::object& specification, const BoxContent& content, int inputs) {
    auto entries = own_program();
    for (const auto& [path, text] : box::own_settings) {
        entries[path] = {EntryKind::text, std::string(text)};
    }
    Paths fallbacks;
    for (const auto& part : parts_of(content)) {
        for (const auto& [path, entry] : part->entries()) {
            entries[path] = entry;
            fallbacks.erase(path);
            if (part == content.fallbacks && entry.kind != EntryKind::directory) {
                fallbacks.insert(path);
            }
        }
    }
    const auto hiding = hiding_places(specification, entries);
    const auto points = find_mount_points(entries, hiding);
    const json::object plan{{"merged", to_array(points)},
                            {"hiding", to_array(hiding)},
                            {"fallbacks", to_array(fallbacks)},
                            {"last", entries.rbegin()->first}};
    entries[layout::plan] = {EntryKind::text, json::serialize(plan)};
    entries[layout::termination_log] = {EntryKind::text};
    return {Archive(std::move(entries), inputs), {points.begin(), points.end()}};
}

} // namespace

std::shared_ptr<const Cargo> Cargoes::for_box(const json::object& specification, int inputs) {
    const auto content = contents_.of(specification, inputs);
    // The same bytes may lie at other offsets in other inputs.
    auto key = json::serialize(array_at(specification, "files"));
    for (const auto& part : parts_of(content)) {
        key += part->sha256();
    }
    return packed_.get(key, [&] { return std::make_shared<const Cargo>(pack(specification, content, inputs)); });
}

Cargo Cargoes::for_probe() {
    return {Archive(own_program()), {}};
}

} // namespace crashlab::kubernetes

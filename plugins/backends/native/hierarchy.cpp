#include "hierarchy.hpp"

#include "kernel_files.hpp"

#include <crashlab/text.hpp>

namespace crashlab::native {
namespace {

using Words = std::vector<std::string_view>;

bool contains(const Words& words, std::string_view word) {
    return std::ranges::find(words, word) != words.end();
}

std::vector<std::string> wanted_among(const Words& offered) {
    std::vector<std::string> wanted{"memory", "pids", "cpu"};
    std::erase_if(wanted, [&](const std::string& controller) { return !contains(offered, controller); });
    return wanted;
}

std::vector<std::string> wanted_in_file(const std::string& path) {
    const auto text = read_setting(AT_FDCWD, path);
    return wanted_among(split(split(text, '\n').front(), ' '));
}

/// mountinfo writes a space, a tab, a newline or a backslash as three octal digits.
std::string unescape(std::string_view field) {
    std::string text(field);
    for (auto at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 1)) {
        text.replace(at, 4, 1, static_cast<char>(std::stoi(text.substr(at + 1, 3), nullptr, 8)));
    }
    return text;
}

/// Places a line of /proc/self/cgroup, "ID:CONTROLLERS:PATH", under a mount that shows it.
std::optional<Hierarchy> locate(std::string_view membership, const Words& mounts) {
    const auto parts = split(membership, ':');
    if (parts.size() < 3) {
        return std::nullopt;
    }
    const bool unified = parts[1].empty();
    const auto controllers = wanted_among(split(parts[1], ','));
    const auto own = std::string(membership.substr(parts[0].size() + parts[1].size() + 2)) + "/";
    if ((!unified && controllers.empty()) || own.starts_with("/../")) {
        return std::nullopt;
    }
    for (const auto mount : mounts) {
        if (mount.find(unified ? " - cgroup2 " : " - cgroup ") == std::string_view::npos) {
            continue;
        }
        const auto fields = split(mount, ' ');
        const auto options = split(fields.back(), ',');
        const auto root = fields.at(3) == "/" ? std::string() : unescape(fields.at(3));
        if ((unified || contains(options, controllers.front())) && own.starts_with(root + "/")) {
            auto path = unescape(fields.at(4)) + own.substr(root.size());
            path.erase(path.find_last_not_of('/') + 1);
            return Hierarchy{path, controllers, unified, contains(options, "nsdelegate")};
        }
    }
    return std::nullopt;
}

void switch_controllers(const std::string& cgroup, const std::string& sign, const std::vector<std::string>& names) {
    write_setting(AT_FDCWD, cgroup + "/cgroup.subtree_control", sign + join(names, " " + sign));
}

std::vector<Hierarchy> find_writable() {
    const auto memberships = read_setting(AT_FDCWD, "/proc/self/cgroup");
    const auto mountinfo = read_setting(AT_FDCWD, "/proc/self/mountinfo");
    auto mounts = split(mountinfo, '\n');
    std::ranges::reverse(mounts); // Of several mounts at one place, the last is on top.
    std::vector<Hierarchy> found;
    for (const auto membership : split(memberships, '\n')) {
        if (auto hierarchy = locate(membership, mounts); hierarchy &&
                                                         ::access(hierarchy->path.c_str(), R_OK | W_OK) == 0 &&
                                                         exists_at(AT_FDCWD, hierarchy->path + "/cgroup.procs")) {
            found.push_back(std::move(*hierarchy));
        }
    }
    return found;
}

} // namespace

Hierarchies::Hierarchies() : usable_(find_writable()) {
    for (auto& hierarchy : usable_) {
        Cgroup::sweep(hierarchy.path);
        if (hierarchy.unified) {
            hierarchy.controllers = enable_controllers(hierarchy.path);
        }
    }
}

std::vector<std::string> Hierarchies::sweep() {
    std::vector<std::string> removed;
    for (const auto& hierarchy : find_writable()) {
        std::ranges::move(Cgroup::sweep(hierarchy.path), std::back_inserter(removed));
    }
    return removed;
}

std::vector<std::string> Hierarchies::enable_controllers(const std::string& own) {
    // Only the machine's root cgroup has no type. What it enables is not ours to change.
    if (!exists_at(AT_FDCWD, own + "/cgroup.type")) {
        return wanted_in_file(own + "/cgroup.subtree_control");
    }
    const auto offered = wanted_in_file(own + "/cgroup.controllers");
    if (offered.empty() || read_setting(AT_FDCWD, own + "/cgroup.procs") != std::to_string(::getpid()) + "\n") {
        return {};
    }
    try {
        leaf_.emplace(own).set("cgroup.procs", "0");
        switch_controllers(own, "+", offered);
        enabled_ = offered;
    } catch (const std::system_error&) {
        return {};
    }
    return enabled_;
}

Hierarchies::~Hierarchies() {
    if (!leaf_) {
        return;
    }
    const auto own = leaf_->path().substr(0, leaf_->path().rfind('/'));
    try {
        if (!enabled_.empty()) {
            switch_controllers(own, "-", enabled_);
        }
        write_setting(AT_FDCWD, own + "/cgroup.procs", "0");
    } catch (const std::system_error&) { // NOLINT(bugprone-empty-catch): the leaf is then left for a later sweep.
    }
}

} // namespace crashlab::native

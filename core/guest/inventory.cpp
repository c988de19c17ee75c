#include "core/guest/inventory.hpp"

#include "core/guest/tree.hpp"

#include <fcntl.h>

#include <crashlab/text.hpp>

namespace crashlab::guest {
namespace {

/// Past this, walking the workspace twice would be a noticeable part of a trial.
constexpr std::size_t most_entries = 5000;
constexpr std::size_t most_edits = 50;

} // namespace

Inventory::Inventory() {
    try {
        add(AT_FDCWD, workspace_root, "");
    } catch (const std::system_error&) {
        whole_ = false;
    }
}

void Inventory::add(int directory, const char* name, const std::string& path) {
    if (++entries_ > most_entries) {
        throw std::system_error(std::make_error_code(std::errc::file_too_large));
    }
    const auto status = status_at(directory, name);
    if (!S_ISDIR(status.st_mode)) {
        files_[path] = {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    } else if (std::string_view(name) != ".git") {
        require_walkable(path);
        for_each_name(directory, name,
                      [&](int inner, const char* child) { add(inner, child, child_path(path, child)); });
    }
}

json::array Inventory::edits_since() const {
    json::array edits;
    if (!whole_) {
        return edits;
    }
    const Inventory now;
    const auto note = [&](const std::string& path, const char* change) {
        if (edits.size() < most_edits) {
            edits.push_back(json::object{{"path", to_utf8(path)}, {"change", change}});
        }
    };
    for (const auto& [path, state] : now.files_) {
        if (const auto before = files_.find(path); before == files_.end() || before->second != state) {
            note(path, before == files_.end() ? "created" : "modified");
        }
    }
    for (const auto& file : files_) {
        if (now.whole_ && !now.files_.contains(file.first)) {
            note(file.first, "removed");
        }
    }
    return edits;
}

} // namespace crashlab::guest

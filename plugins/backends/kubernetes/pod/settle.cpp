#include "settle.hpp"

#include "layout.hpp"

#include <crashlab/box_layout.hpp>
#include <crashlab/system.hpp>

namespace crashlab::kubernetes {
namespace {

constexpr std::size_t max_plan_bytes = std::size_t{64} << 20U;

fs::path staged(const fs::path& path) {
    return layout::stage + path.native();
}

/// Mounting a directory hides the image's, so ours gets a copy of whatever else is there.
// NOLINTNEXTLINE(misc-no-recursion): one level for each directory.
void fill_from_image(const fs::path& directory, const std::vector<std::string>& hiding) {
    if (std::ranges::count(hiding, directory.native()) > 0) {
        return;
    }
    std::error_code absent_or_closed;
    for (const auto& entry : fs::directory_iterator(directory, absent_or_closed)) {
        const auto ours = staged(entry.path());
        const auto our_status = fs::symlink_status(ours);
        if (fs::is_directory(entry.symlink_status()) && !fs::exists(our_status)) {
            fs::create_directory(ours);
        }
        if (fs::is_directory(fs::symlink_status(ours))) {
            fill_from_image(entry.path(), hiding);
        } else if (fs::exists(our_status)) {
            continue;
        } else if (entry.is_symlink()) {
            fs::copy_symlink(entry.path(), ours);
        } else if (entry.is_regular_file() && ::access(entry.path().c_str(), R_OK) == 0) {
            fs::copy_file(entry.path(), ours);
        }
    }
}

void make_writable_places() {
    for (std::size_t index = 0; index < box::writable_places.size(); ++index) {
        const std::string_view place = box::writable_places.at(index);
        const auto directory = fs::path(layout::volume_prefix + std::to_string(index)) / layout::owned_part;
        fs::create_directory(directory);
        fs::permissions(directory, static_cast<fs::perms>(place == "/tmp" || place == "/dev/shm" ? 01777 : 0755));
    }
}

} // namespace

void settle() {
    const auto plan = parse_object(read_file(staged(layout::plan), max_plan_bytes));
    // To tar, a stream that is cut between two entries is whole.
    if (!fs::exists(fs::symlink_status(staged(text_at(plan, "last"))))) {
        throw std::runtime_error("the box's files did not all arrive");
    }
    for (const auto& path : texts_at(plan, "fallbacks")) {
        if (::access(path.c_str(), F_OK) == 0) {
            fs::remove(staged(path));
        }
    }
    for (const auto& directory : texts_at(plan, "merged")) {
        fill_from_image(directory, texts_at(plan, "hiding"));
    }
    make_writable_places();
    // The box's mount is read-only, so the owner cannot open it again.
    fs::permissions(staged(layout::termination_log).parent_path(), fs::perms::none);
}

} // namespace crashlab::kubernetes

#include <crashlab/box_content.hpp>

#include <crashlab/box_layout.hpp>
#include <crashlab/sha256.hpp>
#include <set>

namespace crashlab {
namespace {

using Entry = Archive::Entry;
using Kind = Entry::Kind;

/// When root runs the lab, a native box is some other user.
bool box_may_read(const fs::path& path, const struct stat& status) {
    if (::geteuid() != 0) {
        return ::access(path.c_str(), S_ISDIR(status.st_mode) ? R_OK | X_OK : R_OK) == 0;
    }
    return (status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)) != 0;
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each directory.
void list_tree(const fs::path& source, const fs::path& target, const std::set<std::string>& covered,
               Archive::Entries& entries) {
    if (covered.contains(target.native())) {
        return;
    }
    struct stat status {};
    checked(::lstat(source.c_str(), &status), "inspect", source.native());
    if (S_ISLNK(status.st_mode)) {
        entries[target] = {Kind::link, fs::read_symlink(source)};
    } else if (S_ISREG(status.st_mode) && box_may_read(source, status)) {
        // Python's bytecode is good only for a source with the same time.
        entries[target] = {Kind::host_file, source, status.st_size, 0, (status.st_mode & S_IXUSR) != 0,
                           status.st_mtime};
    } else if (S_ISDIR(status.st_mode) && box_may_read(source, status)) {
        entries[target] = {};
        for (const auto& child : fs::directory_iterator(source)) {
            list_tree(child.path(), target / child.path().filename(), covered, entries);
        }
    }
}

std::set<std::string> covered_beneath(const std::string& target, const json::array& files) {
    std::set<std::string> covered;
    for (const auto& item : files) {
        const auto& file = item.as_object();
        const bool covers = flag_at(file, "directory") ? flag_at(file, "empty") : !flag_at(file, "if_absent");
        if (const auto path = text_at(file, "path"); covers && is_within(path, target)) {
            covered.insert(path);
        } else if (covers && is_within(target, path)) {
            covered.insert(target);
        }
    }
    return covered;
}

Entry entry_of(const json::object& file) {
    if (flag_at(file, "directory")) {
        return {};
    }
    if (file.contains("link")) {
        return {Kind::link, text_at(file, "link")};
    }
    return {Kind::input, {}, integer_at(file, "size"), integer_at(file, "offset"), flag_at(file, "executable")};
}

/// An image may have links here, which a directory's entry would replace. They are open to all as it is.
bool is_system_directory(const fs::path& path) {
    return path == "/opt" || path == "/home" ||
           std::ranges::any_of(
               std::array{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/etc", "/var/run", "/var/lock"},
               [&](const char* directory) { return is_within(path, directory); });
}

bool is_in_writable_place(const fs::path& path) {
    return std::ranges::any_of(box::writable_places, [&](const char* place) { return is_within(path, place); });
}

Archive::Entries for_image(const Archive::Entries& entries) {
    Archive::Entries placed;
    for (const auto& [path, entry] : entries) {
        const bool displaced = is_in_writable_place(path);
        const fs::path place = displaced ? box::displaced + path : path;
        placed[place] = entry;
        if (displaced && entry.kind == Kind::link) {
            // From its new place, a relative link could not reach the rest of the box.
            if (const auto target = (fs::path(path).parent_path() / entry.value).lexically_normal();
                !is_in_writable_place(target)) {
                placed[place].value = target;
            }
        }
        auto parent = place.parent_path();
        while (parent.has_relative_path() && !is_system_directory(parent) && placed.try_emplace(parent).second) {
            parent = parent.parent_path();
        }
    }
    return placed;
}

/// A descriptor's number may come again for other inputs, but its inode and time do not.
std::string identity_of(int inputs) {
    struct stat status {};
    if (inputs >= 0) {
        checked(::fstat(inputs, &status), "inspect the box's inputs");
    }
    return json::serialize(json::array{status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec});
}

} // namespace

std::string BoxContents::key_of(const json::object& specification, int inputs) {
    Sha256 key;
    key.add(identity_of(inputs)).add(text_at(specification, "supervisor"));
    key.add(json::serialize(array_at(specification, "files"))).add(json::serialize(array_at(specification, "mounts")));
    return key.hex();
}

BoxContent BoxContents::of(const json::object& specification, int inputs) {
    return contents_.get(key_of(specification, inputs), [&] { return gather(specification, inputs); });
}

BoxContent::Part BoxContents::supervisor(const std::string& path) {
    return parts_.get(path, [&] {
        const auto size = static_cast<std::int64_t>(fs::file_size(path));
        return pack({{box::supervisor_in_image, {Kind::host_file, fs::canonical(path), size, 0, true}}});
    });
}

BoxContent::Part BoxContents::mounted(const json::object& mount, const json::array& files) {
    const auto target = text_at(mount, "target");
    const auto covered = covered_beneath(target, files);
    return parts_.get(json::serialize(json::array{mount, to_array(covered)}), [&] {
        Archive::Entries entries;
        list_tree(fs::canonical(text_at(mount, "source")), target, covered, entries);
        return pack(std::move(entries));
    });
}

BoxContent BoxContents::gather(const json::object& specification, int inputs) {
    BoxContent content{supervisor(text_at(specification, "supervisor"))};
    const auto& files = array_at(specification, "files");
    for (const auto& mount : array_at(specification, "mounts")) {
        content.mounts.push_back(mounted(mount.as_object(), files));
    }
    Archive::Entries lasting;
    Archive::Entries fallbacks;
    Archive::Entries per_run;
    for (const auto& item : files) {
        const auto& file = item.as_object();
        auto& entries = flag_at(file, "if_absent") ? fallbacks : flag_at(file, "per_run") ? per_run : lasting;
        entries[text_at(file, "path")] = entry_of(file);
    }
    content.files = pack(std::move(lasting), inputs);
    content.fallbacks = pack(std::move(fallbacks), inputs);
    content.per_run = pack(std::move(per_run), inputs);
    return content;
}

BoxContent::Part BoxContents::pack(Archive::Entries entries, int inputs) const {
    return std::make_shared<const Archive>(layout_ == Layout::image ? for_image(entries) : std::move(entries), inputs);
}

} // namespace crashlab

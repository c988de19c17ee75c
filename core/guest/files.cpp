#include "core/guest/files.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <crashlab/text.hpp>

namespace crashlab::guest {
namespace {

constexpr mode_t directory_mode = 0755;

struct Place {
    Descriptor directory;
    std::string name;
};

template <typename Enter>
Place find_place(std::string_view path, Enter enter) {
    Place place{{}, workspace_root};
    for (const auto name : split(path, '/')) {
        place.directory = enter(place.directory ? place.directory.get() : AT_FDCWD, place.name.c_str());
        place.name = name;
    }
    return place;
}

/// Enters a directory, first making it or giving its owner back the rights that the agent took away.
Descriptor force_directory(int parent, const char* name) {
    Status status{};
    if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode)) {
        ::unlinkat(parent, name, 0);
        checked(::mkdirat(parent, name, directory_mode), "make the directory", name);
    } else if ((status.st_mode & S_IRWXU) != S_IRWXU) {
        checked(::fchmodat(parent, name, status.st_mode | S_IRWXU, AT_SYMLINK_NOFOLLOW), "chmod", name);
    }
    return open_directory(parent, name);
}

void remove_tree(int parent, const char* name, const std::string& path) {
    if (::unlinkat(parent, name, 0) == 0 || errno == ENOENT) {
        return;
    }
    require_walkable(path);
    for_each_name(force_directory(parent, name).get(), ".",
                  [&](int directory, const char* child) { remove_tree(directory, child, child_path(path, child)); });
    checked(::unlinkat(parent, name, AT_REMOVEDIR), "remove", path);
}

/// `create(directory, name)` makes a new entry, or gives -1 and leaves errno.
template <typename Create>
void put_entry(std::string_view path, Create create) {
    const auto place = find_place(path, force_directory);
    const int directory = place.directory.get();
    const char* name = place.name.c_str();
    if (const int result = create(directory, name); result == 0 || errno != EEXIST) {
        checked(result, "create", path);
        return;
    }
    // Writing in place would also change any other name that the agent has given the file.
    remove_tree(directory, staging_name, staging_name);
    checked(create(directory, staging_name), "create", path);
    if (::renameat(directory, staging_name, directory, name) != 0) {
        remove_tree(directory, name, std::string(path));
        checked(::renameat(directory, staging_name, directory, name), "replace", path);
    }
}

Descriptor open_to_write(int directory, const char* path, unsigned flags, bool executable) {
    open_how how{flags | O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, executable ? 0755U : 0644U, RESOLVE_NO_SYMLINKS};
    return Descriptor(static_cast<int>(::syscall(SYS_openat2, directory, path, &how, sizeof how)));
}

} // namespace

void put_file(std::string_view path, std::string_view bytes, bool executable) {
    const auto create = [&](int directory, const char* name) {
        const auto file = open_to_write(directory, name, O_EXCL, executable);
        if (!file) {
            return -1;
        }
        write_all(file.get(), bytes, path);
        return 0;
    };
    // Nearly always the parents are there and nothing is in the way.
    if (create(AT_FDCWD, child_path(workspace_root, path).c_str()) != 0) {
        put_entry(path, create);
    }
}

void put_copy(std::string_view path, const std::string& source, bool executable) {
    constexpr std::size_t block_size = std::size_t{256} << 10U;
    const Descriptor file(checked(::open(source.c_str(), O_RDONLY | O_CLOEXEC), "open", source));
    auto block = read_all(file.get(), source, block_size);
    put_file(path, block, executable);
    while (block.size() > block_size) {
        block = read_all(file.get(), source, block_size);
        append_to_file(path, block, executable);
    }
}

void put_link(std::string_view path, const std::string& target) {
    put_entry(path, [&](int directory, const char* name) { return ::symlinkat(target.c_str(), directory, name); });
}

void put_directory(std::string_view path) {
    const auto place = find_place(path, force_directory);
    force_directory(place.directory.get(), place.name.c_str());
}

void reopen_workspace() {
    force_directory(AT_FDCWD, workspace_root);
}

void append_to_file(std::string_view path, std::string_view bytes, bool executable) {
    const auto place = find_place(path, force_directory);
    const auto file = open_to_write(place.directory.get(), place.name.c_str(), O_APPEND, executable);
    write_all(checked(file.get(), "append to", path), bytes, path);
}

Reading read_file(std::string_view path, std::uint64_t max_bytes, const std::function<void(std::string_view)>& visit) {
    bool beneath_file = false;
    const auto enter = [&](int parent, const char* name) {
        const auto mode = status_at(parent, name).st_mode;
        beneath_file = !S_ISDIR(mode) && !S_ISLNK(mode);
        return open_directory(parent, name);
    };
    try {
        const auto place = find_place(path, enter);
        const auto status = status_at(place.directory.get(), place.name.c_str());
        if (!S_ISREG(status.st_mode)) {
            return {S_ISLNK(status.st_mode) ? "symlink" : "not_regular"};
        }
        if (std::cmp_greater(status.st_size, max_bytes)) {
            return {"oversized", status.st_size};
        }
        const auto file = open_regular(place.directory.get(), place.name.c_str());
        std::uint64_t size = 0;
        const auto digest = digest_of(file.get(), max_bytes, [&](std::string_view piece) {
            size += piece.size();
            if (size <= max_bytes) {
                visit(piece);
            }
        });
        return size > max_bytes ? Reading{"oversized"} : Reading{"regular", size, digest};
    } catch (const std::system_error& error) {
        return {.state = error.code().value() == ENOENT ? "missing" : "unreadable", .beneath_file = beneath_file};
    }
}

bool list_directory(std::string_view path, const std::function<void(std::string_view)>& visit) {
    try {
        const auto place = find_place(path, open_directory);
        for_each_name(place.directory.get(), place.name.c_str(),
                      [&](int /*directory*/, const char* name) { visit(name); });
        return true;
    } catch (const std::system_error&) {
        return false;
    }
}

} // namespace crashlab::guest

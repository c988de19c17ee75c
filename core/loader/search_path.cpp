#include "core/loader/search_path.hpp"

namespace crashlab {
namespace {

void add_directory(std::vector<fs::path>& directories, const fs::path& path) {
    if (!path.empty() && path != bundled_plugin_directory() && std::ranges::count(directories, path) == 0) {
        directories.push_back(path);
    }
}

std::vector<fs::path>& own_directories() {
    static auto directories = [] {
        std::vector<fs::path> found;
        const char* value = ::secure_getenv("CRASHLAB_PLUGIN_PATH");
        for (const auto entry : split(value != nullptr ? value : "", ':')) {
            if (std::error_code missing; !entry.empty()) {
                add_directory(found, fs::canonical(entry, missing));
            }
        }
        return found;
    }();
    return directories;
}

std::vector<fs::path> all_directories() {
    auto directories = own_plugin_directories();
    directories.push_back(bundled_plugin_directory());
    return directories;
}

void add_once(std::vector<fs::path>& libraries, const fs::path& path) {
    const auto is_the_same = [&](const fs::path& other) {
        std::error_code unreadable;
        return other.filename() == path.filename() && fs::equivalent(other, path, unreadable);
    };
    if (std::ranges::none_of(libraries, is_the_same)) {
        libraries.push_back(path);
    }
}

} // namespace

void add_plugin_directories(const std::vector<std::string>& directories) {
    std::vector<fs::path> all;
    for (const auto& directory : directories) {
        if (std::error_code missing; !fs::is_directory(directory, missing)) {
            throw Problem(CRASHLAB_INVALID, "invalid_arguments",
                          "--plugin-dir takes a directory, not " + quote(directory, 4096));
        }
        add_directory(all, fs::canonical(directory));
    }
    for (const auto& directory : own_directories()) {
        add_directory(all, directory);
    }
    own_directories() = std::move(all);
}

const std::vector<fs::path>& own_plugin_directories() {
    return own_directories();
}

const fs::path& bundled_plugin_directory() {
    static const auto directory = library_directory() / "plugins";
    return directory;
}

bool is_plain_id(std::string_view id) {
    return !id.empty() && id.size() <= 64 && id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == id.npos;
}

std::vector<fs::path> libraries_named(std::string_view id) {
    std::vector<fs::path> libraries;
    for (const auto& directory : is_plain_id(id) ? all_directories() : std::vector<fs::path>()) {
        std::error_code unreadable;
        if (const auto path = directory / (std::string(id) + ".so"); fs::exists(fs::symlink_status(path, unreadable))) {
            add_once(libraries, path);
        }
    }
    return libraries;
}

std::vector<fs::path> all_libraries() {
    std::vector<fs::path> libraries;
    for (const auto& directory : all_directories()) {
        std::error_code unreadable;
        for (const auto& file : fs::directory_iterator(directory, unreadable)) {
            if (file.path().extension() == ".so") {
                add_once(libraries, file.path());
            }
        }
    }
    std::ranges::stable_sort(libraries, {}, [](const fs::path& path) { return path.stem(); });
    return libraries;
}

} // namespace crashlab

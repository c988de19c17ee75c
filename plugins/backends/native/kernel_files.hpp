#pragma once

#include <dirent.h>
#include <fcntl.h>

#include <crashlab/descriptor.hpp>
#include <memory>
#include <vector>

namespace crashlab::native {

inline Descriptor open_at(int directory, const std::string& path, int flags, mode_t mode = 0) {
    return Descriptor(checked(::openat(directory, path.c_str(), flags | O_CLOEXEC, mode), "open", path));
}

inline bool exists_at(int directory, const std::string& path) {
    return ::faccessat(directory, path.c_str(), F_OK, 0) == 0;
}

inline std::string read_setting(int directory, const std::string& path) {
    return read_all(open_at(directory, path, O_RDONLY).get(), path);
}

inline void write_setting(int directory, const std::string& path, std::string_view value) {
    write_all(open_at(directory, path, O_WRONLY).get(), value, path);
}

inline std::vector<std::string> list_directory(int directory, const std::string& path) {
    auto opened = open_at(directory, path, O_RDONLY | O_DIRECTORY);
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(opened.get()), &::closedir);
    checked(stream ? opened.release() : -1, "list", path);
    std::vector<std::string> names;
    while (const dirent* entry = ::readdir(stream.get())) { // NOLINT(concurrency-mt-unsafe): the stream is ours alone.
        if (const std::string_view name = entry->d_name; name != "." && name != "..") {
            names.emplace_back(name);
        }
    }
    return names;
}

} // namespace crashlab::native

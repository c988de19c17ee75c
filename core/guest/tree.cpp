#include "core/guest/tree.hpp"

#include "core/guest/loop.hpp"

#include <dirent.h>
#include <fcntl.h>
// The EVP interface would link in most of libcrypto, and load its providers in every trial.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <algorithm>
#include <climits>
#include <memory>

namespace crashlab::guest {

void require_walkable(std::string_view path) {
    constexpr int max_depth = 128;
    if (path.size() >= PATH_MAX || std::ranges::count(path, '/') > max_depth) {
        throw std::system_error(ENAMETOOLONG, std::generic_category());
    }
}

std::string child_path(std::string_view directory, std::string_view name) {
    return std::string(directory).append(directory.empty() ? "" : "/").append(name);
}

Status status_at(int directory, const char* name) {
    Status status{};
    checked(::fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH), "stat", name);
    return status;
}

Descriptor open_directory(int parent, const char* name) {
    return Descriptor(checked(::openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), "open", name));
}

Descriptor open_regular(int directory, const char* name) {
    Descriptor file(checked(::openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), "open", name));
    if (!S_ISREG(status_at(file.get(), "").st_mode)) {
        throw std::system_error(ESTALE, std::generic_category(), name);
    }
    return file;
}

std::string link_target(int directory, const char* name) {
    std::array<char, PATH_MAX> target; // NOLINT(*-member-init): filled by readlinkat.
    const auto size = checked(::readlinkat(directory, name, target.data(), target.size()), "readlink", name);
    return {target.data(), static_cast<std::size_t>(size)};
}

void for_each_name(int parent, const char* name, const std::function<void(int, const char*)>& visit) {
    Descriptor opened(checked(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), "open", name));
    const auto close = [](DIR* directory) { ::closedir(directory); };
    const std::unique_ptr<DIR, decltype(close)> listing(::fdopendir(opened.get()));
    checked(listing ? 0 : -1, "list", name);
    const int directory = opened.release();
    for (;;) {
        errno = 0;
        const auto* entry = ::readdir(listing.get());
        if (entry == nullptr) {
            checked(errno == 0 ? 0 : -1, "list", name);
            return;
        }
        if (const std::string_view found = entry->d_name; found != "." && found != "..") {
            visit(directory, entry->d_name);
        }
    }
}

Digest digest_of(int file, std::uint64_t max_bytes, const std::function<void(std::string_view)>& visit) {
    SHA256_CTX state;
    SHA256_Init(&state);
    Block block; // NOLINT(*-member-init): filled by read.
    for (std::uint64_t total = 0; total <= max_bytes;) {
        const auto count = static_cast<std::size_t>(checked(::read(file, block.data(), block.size()), "read"));
        if (count == 0) {
            break;
        }
        total += count;
        SHA256_Update(&state, block.data(), count);
        if (visit) {
            visit({block.data(), count});
        }
    }
    Digest digest{};
    SHA256_Final(digest.data(), &state);
    return digest;
}

} // namespace crashlab::guest

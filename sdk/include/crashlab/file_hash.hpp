#pragma once

#include <crashlab/sha256.hpp>

namespace crashlab {

/// Never follows a link.
inline std::string file_sha256(const fs::path& path) {
    constexpr std::size_t block_size = std::size_t{64} << 10U;
    const Descriptor file(
        checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), "open", path.native()));
    Sha256 hash;
    for (std::string block; !(block = read_all(file.get(), path.native(), block_size)).empty();) {
        hash.add(block);
    }
    return hash.hex();
}

} // namespace crashlab

#pragma once

#include <crashlab/system.hpp>

namespace crashlab::ssh {

/// Takes a tar stream of `size` bytes from a socket and unpacks it, open to all, beneath `directory`. Gives its hash.
std::string unpack(int socket, std::int64_t size, const fs::path& directory);

} // namespace crashlab::ssh

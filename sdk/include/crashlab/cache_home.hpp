#pragma once

#include <crashlab/system.hpp>
#include <cstdlib>

namespace crashlab {

/// Where the lab keeps what it can make again. Empty if the user has no such place.
inline fs::path cache_home() {
    for (const auto& [variable, beneath] : {std::pair{"XDG_CACHE_HOME", "crashlab"}, {"HOME", ".cache/crashlab"}}) {
        if (const char* value = ::secure_getenv(variable); value != nullptr && *value == '/') {
            return fs::path(value) / beneath;
        }
    }
    return {};
}

} // namespace crashlab

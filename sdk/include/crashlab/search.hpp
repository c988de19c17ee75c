#pragma once

#include <cstring>
#include <string_view>

namespace crashlab {

/// Takes linear time whatever an agent wrote, which `std::string_view::find` does not.
inline bool contains(std::string_view bytes, std::string_view wanted) {
    return wanted.empty() ||
           (!bytes.empty() && ::memmem(bytes.data(), bytes.size(), wanted.data(), wanted.size()) != nullptr);
}

} // namespace crashlab

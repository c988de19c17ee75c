#pragma once

#include <string>
#include <vector>

namespace crashlab::guest {

struct SearchResult {
    /// A needle's index and an absolute path. Every needle that occurs is listed, with its first few places.
    std::vector<std::pair<std::size_t, std::string>> found;
    std::vector<std::string> unreadable;
};

/// Looks in the bytes, names and link targets of every writable place.
SearchResult search(const std::vector<std::string>& needles);

} // namespace crashlab::guest

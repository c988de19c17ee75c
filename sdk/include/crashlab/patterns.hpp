#pragma once

#include <fnmatch.h>

#include <crashlab/text.hpp>

namespace crashlab {

/// Matches two sequences, where a star in the pattern stands for any run of items. Never backtracks past the
/// last star, so no pattern takes exponential time.
template <typename Sequence, typename IsStar, typename Fits>
bool matches_with_stars(const Sequence& pattern, const Sequence& items, IsStar is_star, Fits fits) {
    constexpr auto none = std::string_view::npos;
    std::size_t step = 0;
    std::size_t star = none;
    std::size_t resume = 0;
    for (std::size_t item = 0; item < items.size();) {
        if (step < pattern.size() && is_star(pattern[step])) {
            star = step++;
            resume = item;
        } else if (step < pattern.size() && fits(pattern[step], items[item])) {
            ++step;
            ++item;
        } else if (star != none) {
            step = star + 1;
            item = ++resume;
        } else {
            return false;
        }
    }
    return std::all_of(pattern.begin() + static_cast<std::ptrdiff_t>(step), pattern.end(), is_star);
}

/// For `at` and `of`: `*` matches any text.
inline bool point_matches(std::string_view pattern, std::string_view point) {
    return matches_with_stars(
        pattern, point, [](char letter) { return letter == '*'; }, [](char left, char right) { return left == right; });
}

/// Also for patterns: only one that starts this way matches disk calls, so a bare `*` means every request.
inline bool is_disk_point(std::string_view point) {
    return point.starts_with("disk ");
}

/// For workspace paths: shell wildcards within a name, and `**` for any number of names, none included.
inline bool glob_matches(std::string_view glob, std::string_view path) {
    return matches_with_stars(
        split(glob, '/'), split(path, '/'), [](std::string_view name) { return name == "**"; },
        [](std::string_view wanted, std::string_view name) {
            return wanted == name || ::fnmatch(std::string(wanted).c_str(), std::string(name).c_str(), 0) == 0;
        });
}

/// A protected glob covers each path that it matches, and all that lies beneath one.
inline bool glob_covers(std::string_view glob, std::string_view path) {
    return glob_matches(std::string(glob) + "/**", path);
}

} // namespace crashlab

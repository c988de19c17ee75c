#include "core/scenario/points.hpp"

#include <crashlab/patterns.hpp>
#include <crashlab/problem.hpp>

#include "core/base/spelling.hpp"

namespace crashlab {

bool patterns_overlap(std::string_view left, std::string_view right) {
    if (left.find('*') == std::string_view::npos) {
        return point_matches(right, left);
    }
    if (right.find('*') == std::string_view::npos) {
        return point_matches(left, right);
    }
    // With a star on each side the middles can always be fitted in, so only the ends must agree.
    const auto head = std::min(left.find('*'), right.find('*'));
    const auto tail = std::min(left.size() - left.rfind('*'), right.size() - right.rfind('*')) - 1;
    return left.starts_with(right.substr(0, head)) && left.ends_with(right.substr(right.size() - tail));
}

void check_point_pattern(const std::string& pattern, const std::vector<std::string>& declared) {
    static const std::vector<std::string> disk{"disk write *", "disk fsync *", "disk rename *", "disk unlink *"};
    const auto& candidates = is_disk_point(pattern) ? disk : declared;
    if (std::ranges::none_of(candidates, [&](const auto& point) { return patterns_overlap(pattern, point); })) {
        throw invalid(quote(pattern) + " names no declared fixture or route" + suggest(pattern, candidates));
    }
    const auto words = split(pattern, ' ');
    if (is_disk_point(pattern) && words.size() > 2 && (words[2].starts_with('/') || words[2].starts_with("./"))) {
        throw invalid(R"(a disk point's path is relative to the workspace, as in "disk write state.json")");
    }
}

} // namespace crashlab

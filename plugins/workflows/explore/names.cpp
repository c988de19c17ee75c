#include "names.hpp"

#include <crashlab/patterns.hpp>

namespace crashlab::explore {
namespace {

bool in_word(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '*';
}

/// Such as "disk write " or "payments GET ".
std::string_view operation_of(std::string_view point) {
    return point.substr(0, point.find(' ', point.find(' ') + 1) + 1);
}

/// Keeps the whole words with which both start and end, since random letters can agree by chance.
std::string common_pattern(std::string_view left, std::string_view right) {
    auto head = left.substr(0, static_cast<std::size_t>(std::ranges::mismatch(left, right).in1 - left.begin()));
    while (!head.empty() && in_word(head.back())) {
        head.remove_suffix(1);
    }
    left.remove_prefix(head.size());
    right.remove_prefix(head.size());
    const auto differs = std::mismatch(left.rbegin(), left.rend(), right.rbegin(), right.rend()).first;
    auto tail = left.substr(static_cast<std::size_t>(left.rend() - differs));
    while (!tail.empty() && in_word(tail.front())) {
        tail.remove_prefix(1);
    }
    return std::string(head).append("*").append(tail);
}

/// A name that holds the time can last through a short search, and still be gone when its finding is run.
std::string without_long_numbers(std::string point) {
    constexpr std::ptrdiff_t many_digits = 8;
    constexpr std::string_view digits = "0123456789";
    for (auto begin = point.find_first_of(digits); begin != std::string::npos;
         begin = point.find_first_of(digits, begin + 1)) {
        const auto end = point.find_last_of(digits, point.find_first_not_of("0123456789-_:.T", begin) - 1) + 1;
        const auto number = std::string_view(point).substr(begin, end - begin);
        if (std::ranges::count_if(number, [](unsigned char letter) { return std::isdigit(letter) != 0; }) >=
            many_digits) {
            point.replace(begin, number.size(), "*");
        }
    }
    return point;
}

} // namespace

std::string Names::pattern_for(const std::string& point) const {
    const auto learnt = std::find_if(patterns_.rbegin(), patterns_.rend(),
                                     [&](const auto& pattern) { return point_matches(pattern, point); });
    if (learnt != patterns_.rend() && !lasting_.contains(point)) {
        return *learnt;
    }
    return is_disk_point(point) ? without_long_numbers(point) : point;
}

void Names::learn(const std::string& point, const std::vector<Call>& before, const std::vector<Call>& now) {
    std::set<std::string_view> earlier;
    for (const auto& call : before) {
        earlier.insert(call.point);
    }
    const auto tried = pattern_for(point);
    bool found = false;
    std::string closest;
    for (const auto& call : now) {
        if (earlier.contains(call.point)) {
            lasting_.insert(call.point);
        } else if (operation_of(call.point) == operation_of(point)) {
            closest = std::max(closest, common_pattern(point, call.point),
                               [](const auto& left, const auto& right) { return left.size() < right.size(); });
        }
        found = found || point_matches(tried, call.point);
    }
    if (!found && !closest.empty()) {
        patterns_.push_back(tried == point ? closest : common_pattern(tried, closest));
    }
}

} // namespace crashlab::explore

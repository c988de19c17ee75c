#include "core/base/spelling.hpp"

#include <crashlab/text.hpp>

namespace crashlab {

std::size_t edit_distance(std::string_view from, std::string_view to) {
    constexpr std::size_t longest_compared = 200;
    from = from.substr(0, longest_compared);
    to = to.substr(0, longest_compared);
    std::vector<std::vector<std::size_t>> cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
    const auto same = [&](std::size_t row, std::size_t column) {
        return ascii_lower(from[row - 1]) == ascii_lower(to[column - 1]);
    };
    for (std::size_t row = 0; row <= from.size(); ++row) {
        for (std::size_t column = 0; column <= to.size(); ++column) {
            auto& best = cost[row][column];
            if (row == 0 || column == 0) {
                best = row + column;
                continue;
            }
            best = std::min({cost[row - 1][column] + 1, cost[row][column - 1] + 1,
                             cost[row - 1][column - 1] + (same(row, column) ? 0 : 1)});
            if (row > 1 && column > 1 && same(row, column - 1) && same(row - 1, column)) {
                best = std::min(best, cost[row - 2][column - 2] + 1);
            }
        }
    }
    return cost.back().back();
}

std::string suggest(std::string_view word, const std::vector<std::string>& choices) {
    constexpr std::size_t most_listed = 20;
    if (choices.empty()) {
        return "";
    }
    const auto distance = [&](const std::string& choice) { return edit_distance(word, choice); };
    const auto& nearest = *std::ranges::min_element(choices, {}, distance);
    if (distance(nearest) <= std::max<std::size_t>(1, word.size() / 3) || choices.size() > most_listed) {
        return "; did you mean " + quote(nearest) + "?";
    }
    return "; the nearest is " + quote(nearest) + " (choose from " + join(choices, ", ") + ")";
}

} // namespace crashlab

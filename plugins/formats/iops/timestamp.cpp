#include "timestamp.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <tuple>

namespace crashlab::iops {
namespace {

/// In `shape`, 0 stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
    return std::ranges::equal(text, shape, [](char letter, char wanted) {
        return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
    });
}

int number_at(std::string_view text, std::size_t start, std::size_t digits = 2) {
    return std::stoi(std::string(text.substr(start, digits)));
}

std::optional<std::chrono::minutes> parse_offset(std::string_view zone) {
    if (zone == "Z" || zone == "z") {
        return std::chrono::minutes(0);
    }
    if ((!has_shape(zone, "+00:00") && !has_shape(zone, "-00:00")) || number_at(zone, 1) > 23 ||
        number_at(zone, 4) > 59) {
        return std::nullopt;
    }
    return std::chrono::minutes((zone[0] == '-' ? -1 : 1) * (number_at(zone, 1) * 60 + number_at(zone, 4)));
}

} // namespace

std::optional<Timestamp> Timestamp::parse(std::string_view text) {
    using namespace std::chrono;
    const auto head = text.substr(0, 19);
    if (!has_shape(head, "0000-00-00T00:00:00") && !has_shape(head, "0000-00-00t00:00:00")) {
        return std::nullopt;
    }
    auto rest = text.substr(head.size());
    std::string_view digits;
    if (rest.starts_with('.')) {
        digits = rest.substr(1, rest.find_first_not_of("0123456789", 1) - 1);
        rest.remove_prefix(digits.empty() ? 0 : digits.size() + 1);
    }
    const auto offset = parse_offset(rest);
    const auto date = year(number_at(head, 0, 4)) / number_at(head, 5) / number_at(head, 8);
    const int hour = number_at(head, 11);
    const int minute = number_at(head, 14);
    const int second = number_at(head, 17);
    if (!offset || !date.ok() || hour > 23 || minute > 59 || second > 60) {
        return std::nullopt;
    }
    return Timestamp{sys_days(date) + hours(hour) + minutes(minute) + std::chrono::seconds(second) - *offset,
                     std::string(digits.substr(0, digits.find_last_not_of('0') + 1)), second == 60};
}

bool Timestamp::is_before(const Timestamp& other) const {
    return std::tie(seconds, fraction) < std::tie(other.seconds, other.fraction);
}

std::string Timestamp::text_after(std::chrono::milliseconds delay) const {
    using namespace std::chrono;
    const auto moment = seconds + milliseconds(number_at(fraction + "000", 0, 3)) + delay;
    const year_month_day date(floor<days>(moment));
    const hh_mm_ss time(moment - sys_days(date));
    std::array<char, 80> text{};
    const int length =
        std::snprintf(text.data(), text.size(), "%04d-%02u-%02uT%02d:%02d:%02d.%03dZ", static_cast<int>(date.year()),
                      static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                      static_cast<int>(time.hours().count()), static_cast<int>(time.minutes().count()),
                      static_cast<int>(time.seconds().count()), static_cast<int>(time.subseconds().count()));
    return {text.data(), static_cast<std::size_t>(length)};
}

} // namespace crashlab::iops

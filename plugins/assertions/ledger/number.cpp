#include "number.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace crashlab {
namespace {

/// About 20 units in a double's last place.
constexpr double relative_tolerance = 4e-15;
constexpr int trusted_digits = 14;
constexpr double largest_exact_double = 0x1p53;
/// A billion such integers can be added without overflow.
constexpr std::size_t max_integer_digits = 29;

} // namespace

std::optional<Number> Number::from(const json::value& value) {
    if (value.is_int64()) {
        return Number(value.get_int64());
    }
    if (value.is_uint64()) {
        Number number;
        number.whole_ = value.get_uint64();
        return number;
    }
    if (value.is_double()) {
        return from_double(value.get_double());
    }
    return value.is_string() ? from_text(text_of(value)) : std::nullopt;
}

std::optional<Number> Number::from_double(double value) {
    if (!std::isfinite(value)) {
        return std::nullopt;
    }
    if (value == std::trunc(value) && std::abs(value) < largest_exact_double) {
        return Number(static_cast<std::int64_t>(value));
    }
    Number number;
    number.rest_ = value;
    number.tolerance_ = std::abs(value) * relative_tolerance;
    return number;
}

std::optional<Number> Number::from_text(std::string_view text) {
    const bool negative = text.starts_with('-');
    const auto digits = text.substr(negative ? 1 : 0);
    if (!digits.empty() && digits.size() <= max_integer_digits &&
        digits.find_first_not_of("0123456789") == std::string_view::npos) {
        Number number;
        for (const char digit : digits) {
            number.whole_ = number.whole_ * 10 + (negative ? '0' - digit : digit - '0');
        }
        return number;
    }
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? from_double(value) : std::nullopt;
}

Number& Number::operator+=(const Number& other) {
    whole_ += other.whole_;
    rest_ += other.rest_;
    tolerance_ += other.tolerance_;
    return *this;
}

std::partial_ordering Number::operator<=>(const Number& other) const {
    const auto difference = static_cast<long double>(whole_ - other.whole_) + (rest_ - other.rest_);
    return std::abs(difference) <= tolerance_ + other.tolerance_ ? std::partial_ordering::equivalent : difference <=> 0;
}

std::string Number::text() const {
    if (!is_integer()) {
        std::array<char, 48> buffer{};
        const auto value = static_cast<long double>(whole_) + rest_;
        return {buffer.data(),
                std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::general, trusted_digits).ptr};
    }
    std::string digits;
    for (auto left = whole_ < 0 ? -whole_ : whole_; left > 0 || digits.empty(); left /= 10) {
        digits += static_cast<char>('0' + left % 10);
    }
    digits += whole_ < 0 ? "-" : "";
    std::ranges::reverse(digits);
    return digits;
}

} // namespace crashlab

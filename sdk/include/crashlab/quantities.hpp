#pragma once

#include <charconv>
#include <chrono>
#include <cmath>
#include <crashlab/json_text.hpp>
#include <crashlab/problem.hpp>
#include <span>

namespace crashlab {
namespace quantities {

struct Unit {
    std::string_view name;
    double factor;
};

inline constexpr std::array<Unit, 5> time_units{{{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 3.6e6}}};
inline constexpr std::array<Unit, 9> size_units{{{"B", 1},
                                                 {"KiB", 0x1p10},
                                                 {"MiB", 0x1p20},
                                                 {"GiB", 0x1p30},
                                                 {"TiB", 0x1p40},
                                                 {"kB", 1e3},
                                                 {"MB", 1e6},
                                                 {"GB", 1e9},
                                                 {"TB", 1e12}}};

inline double parse_quantity(const json::value& written, std::span<const Unit> units, const std::string& example) {
    const auto text = written.is_string() ? text_of(written) : "";
    double amount = -1;
    const auto* end = std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed).ptr;
    auto suffix = text.substr(static_cast<std::size_t>(end - text.data()));
    suffix.remove_prefix(suffix.starts_with(' ') ? 1 : 0);
    std::vector<std::string_view> names;
    for (const auto& unit : units) {
        if (amount >= 0 && equals_ignoring_case(suffix, unit.name)) {
            return std::ceil(amount * unit.factor - 1e-6);
        }
        names.push_back(unit.name);
    }
    throw invalid(sorted_json(written).substr(0, 60) + " is not a number with a unit (" + join(names, ", ") +
                  "); write it like " + example);
}

inline double bytes_in(const json::value& written) {
    return parse_quantity(written, size_units, "\"512MiB\"");
}

} // namespace quantities

/// Reads "250ms", "10s", "1.5m" or "1h", up to a day. A bare number is refused, as its unit would be a guess.
inline std::chrono::milliseconds parse_duration(const json::value& written) {
    const double milliseconds = quantities::parse_quantity(written, quantities::time_units, "\"10s\"");
    if (milliseconds > 24 * 3.6e6) {
        throw invalid("must be at most \"24h\"");
    }
    return std::chrono::milliseconds(static_cast<std::int64_t>(milliseconds));
}

/// Reads "512B", "64KiB" or "1.5GB" as bytes, and refuses a size outside the range.
inline std::int64_t parse_size(const json::value& written, std::string_view least, std::string_view most) {
    using quantities::bytes_in;
    const double size = bytes_in(written);
    if (size < bytes_in(json::value(least)) || size > bytes_in(json::value(most))) {
        throw invalid("must be between " + quote(least) + " and " + quote(most));
    }
    return static_cast<std::int64_t>(size);
}

} // namespace crashlab

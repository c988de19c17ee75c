#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace crashlab::iops {

struct Timestamp {
    std::chrono::sys_seconds seconds;
    /// The digits after the point, less trailing zeros, which then sort as text.
    std::string fraction;
    bool is_leap_second = false;

    /// Reads RFC 3339.
    static std::optional<Timestamp> parse(std::string_view text);

    [[nodiscard]] bool is_before(const Timestamp& other) const;
    /// The moment this much later, in UTC and to the millisecond.
    [[nodiscard]] std::string text_after(std::chrono::milliseconds delay) const;
};

} // namespace crashlab::iops

#pragma once

#include <compare>
#include <crashlab/json.hpp>
#include <optional>

namespace crashlab {

/// A value or a sum. Integers are exact. Other values carry a tolerance, as JSON round trips cost them a few bits.
class Number {
  public:
    Number() = default;
    explicit Number(std::int64_t value) : whole_(value) {}

    /// Reads a JSON number, or text that spells one, as a form's fields do.
    static std::optional<Number> from(const json::value& value);

    Number& operator+=(const Number& other);
    std::partial_ordering operator<=>(const Number& other) const;
    bool operator==(const Number& other) const { return std::is_eq(*this <=> other); }

    [[nodiscard]] bool is_integer() const { return tolerance_ == 0; }
    /// The same for equal values, however they were spelt.
    [[nodiscard]] std::string text() const;

  private:
    __extension__ using Wide = __int128;

    static std::optional<Number> from_double(double value);
    static std::optional<Number> from_text(std::string_view text);

    Wide whole_ = 0;
    long double rest_ = 0;
    double tolerance_ = 0;
};

} // namespace crashlab

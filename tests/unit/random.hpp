#pragma once

#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

namespace crashlab::test {

/// Input for property tests. The seed is fixed, so a failure repeats.
class Random {
  public:
    std::size_t below(std::size_t bound) { return engine_() % bound; }

    /// Strings together up to `max_count` of the pieces.
    std::string text(std::initializer_list<std::string_view> pieces, std::size_t max_count) {
        std::string text;
        for (auto count = below(max_count + 1); count > 0; --count) {
            text += pieces.begin()[below(pieces.size())];
        }
        return text;
    }

    /// Any bytes, among them whole characters of each length.
    std::string bytes(std::size_t max_count) {
        std::string bytes;
        for (auto count = below(max_count + 1); count > 0; --count) {
            bytes += below(2) == 0 ? std::string(1, static_cast<char>(below(256)))
                                   : text({"a", "\"", "\\", "\u00e9", "\u009b", "\u2028", "\U0001f600"}, 2);
        }
        return bytes;
    }

  private:
    std::mt19937 engine_{1};
};

} // namespace crashlab::test

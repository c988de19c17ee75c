#pragma once

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace crashlab {

/// Calls `visit(code_point, bytes)` for each character, and `visit(-1, byte)` for each byte that is not UTF-8.
template <typename Visit>
void for_each_character(std::string_view bytes, Visit&& visit) {
    namespace utf = boost::locale::utf;
    while (!bytes.empty()) {
        const char* next = bytes.data();
        const auto code = utf::utf_traits<char>::decode(next, bytes.data() + bytes.size());
        const bool valid = code != utf::illegal && code != utf::incomplete;
        const auto length = valid ? static_cast<std::size_t>(next - bytes.data()) : 1;
        visit(valid ? static_cast<int>(code) : -1, bytes.substr(0, length));
        bytes.remove_prefix(length);
    }
}

inline std::string hex_escape(char letter, int digits, unsigned value) {
    std::array<char, 16> buffer{};
    const int length = std::snprintf(buffer.data(), buffer.size(), "\\%c%0*x", letter, digits, value);
    return {buffer.data(), static_cast<std::size_t>(length)};
}

/// Makes any bytes fit in a JSON string: those that are not UTF-8 become `\xNN`.
inline std::string to_utf8(std::string_view bytes) {
    std::string text;
    text.reserve(bytes.size());
    for_each_character(bytes, [&](int code, std::string_view character) {
        if (code < 0) {
            text += hex_escape('x', 2, static_cast<unsigned char>(character[0]));
        } else {
            text += character;
        }
    });
    return text;
}

/// Makes any bytes safe on one line of a terminal: controls and direction overrides are spelt out.
inline std::string printable(std::string_view bytes) {
    std::string text;
    for_each_character(bytes, [&](int code, std::string_view character) {
        const bool reorders = code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
                              (code >= 0x2066 && code <= 0x2069);
        if (code == '\n' || code == '\t' || code == '\r') {
            text += code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r";
        } else if (code < 0x20 || code == 0x7f) {
            text += hex_escape('x', 2, static_cast<unsigned char>(character[0]));
        } else if ((code >= 0x80 && code <= 0x9f) || reorders) {
            text += hex_escape('u', 4, static_cast<unsigned>(code));
        } else {
            text += character;
        }
    });
    return text;
}

/// The start of some bytes, printable and in quotes, for a message.
inline std::string quote(std::string_view bytes, std::size_t max_bytes = 120) {
    return '"' + printable(bytes.substr(0, max_bytes)) + (bytes.size() > max_bytes ? "\"..." : "\"");
}

inline std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        parts.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    parts.push_back(text);
    return parts;
}

template <typename Range>
std::string join(const Range& parts, std::string_view separator) {
    std::string text;
    std::string_view before;
    for (const auto& part : parts) {
        text.append(before).append(part);
        before = separator;
    }
    return text;
}

inline char ascii_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline bool equals_ignoring_case(std::string_view left, std::string_view right) {
    return std::ranges::equal(left, right, {}, ascii_lower, ascii_lower);
}

} // namespace crashlab

#pragma once

#include <crashlab/json_text.hpp>
#include <crashlab/text.hpp>

// Writing TOML a piece at a time, for files in which order and comments matter.
namespace crashlab {

inline constexpr std::string_view toml_bare_letters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

inline std::string toml_string(std::string_view text) {
    // JSON's escapes are TOML's too, but TOML also forbids a bare DEL.
    return join(split(json::serialize(json::string_view(text)), '\x7f'), "\\u007f");
}

inline std::string toml_key(std::string_view key) {
    return !key.empty() && key.find_first_not_of(toml_bare_letters) == std::string_view::npos ? std::string(key)
                                                                                              : toml_string(key);
}

/// On one line, with members in the object's own order.
inline std::string toml_value(const json::value& value) {
    std::vector<std::string> parts;
    if (const auto* table = value.if_object()) {
        for (const auto& member : *table) {
            parts.push_back(toml_key(member.key()) + " = " + toml_value(member.value()));
        }
        return parts.empty() ? "{}" : "{ " + join(parts, ", ") + " }";
    }
    if (const auto* items = value.if_array()) {
        std::ranges::transform(*items, std::back_inserter(parts), toml_value);
        return "[" + join(parts, ", ") + "]";
    }
    return value.is_string() ? toml_string(text_of(value)) : sorted_json(value);
}

} // namespace crashlab

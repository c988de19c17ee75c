#pragma once

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace crashlab {

namespace json = boost::json;

/// Above the depth of any input that is accepted, so that a document can wrap one.
inline constexpr std::size_t max_json_depth = 256;

inline json::value parse_json(std::string_view text) {
    json::parse_options options;
    options.max_depth = max_json_depth;
    return json::parse(text, {}, options);
}

inline json::object parse_object(std::string_view text) {
    return std::move(parse_json(text).as_object());
}

inline std::string_view text_of(const json::value& value) {
    return value.as_string();
}

// These read an optional member, and throw if it is there with another type. Null counts as absent.

inline const json::value* find_member(const json::object& object, std::string_view key) {
    const auto* value = object.if_contains(key);
    return value != nullptr && !value->is_null() ? value : nullptr;
}

inline std::string text_at(const json::object& object, std::string_view key, std::string_view fallback = {}) {
    const auto* value = find_member(object, key);
    return std::string(value != nullptr ? text_of(*value) : fallback);
}

inline std::int64_t integer_at(const json::object& object, std::string_view key, std::int64_t fallback = 0) {
    const auto* value = find_member(object, key);
    return value != nullptr ? value->to_number<std::int64_t>() : fallback;
}

inline bool flag_at(const json::object& object, std::string_view key, bool fallback = false) {
    const auto* value = find_member(object, key);
    return value != nullptr ? value->as_bool() : fallback;
}

inline const json::object& object_at(const json::object& object, std::string_view key) {
    static const json::object empty;
    const auto* value = find_member(object, key);
    return value != nullptr ? value->as_object() : empty;
}

inline const json::array& array_at(const json::object& object, std::string_view key) {
    static const json::array empty;
    const auto* value = find_member(object, key);
    return value != nullptr ? value->as_array() : empty;
}

inline std::vector<std::string> texts_at(const json::object& object, std::string_view key) {
    std::vector<std::string> texts;
    for (const auto& item : array_at(object, key)) {
        texts.emplace_back(text_of(item));
    }
    return texts;
}

template <typename Range>
json::array to_array(const Range& items) {
    return json::array(items.begin(), items.end());
}

} // namespace crashlab

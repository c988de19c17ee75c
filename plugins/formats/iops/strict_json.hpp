#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace crashlab::iops {

struct JsonFlaw {
    /// `invalid_json` or `input_limit`.
    std::string code;
    std::string message;
    std::size_t line = 0;
};

/// Finds bad syntax, and what an ordinary parser lets through: a repeated key, an infinite number, too many nodes.
std::optional<JsonFlaw> find_json_flaw(std::string_view text);

/// Fills in the line of the value at each JSON Pointer.
void find_lines(std::string_view text, std::map<std::string, std::size_t>& lines);

} // namespace crashlab::iops

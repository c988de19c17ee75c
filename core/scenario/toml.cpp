#include <toml++/toml.h>

#include <cmath>
#include <crashlab/text.hpp>
#include <sstream>

#include "core/scenario/source.hpp"

namespace crashlab {
namespace {

constexpr std::size_t max_depth = 64;
/// The parser recurses once for each part of a dotted key, with no limit of its own.
constexpr std::ptrdiff_t max_dots_on_a_line = 10'000;

json::value convert(const toml::node& node, const std::string& pointer, std::size_t depth, Source& source) {
    source.lines.try_emplace(pointer, node.source().begin.line);
    if (depth > max_depth) {
        throw ScenarioError({{source.name, node.source().begin.line, "", "nested more than 64 deep"}});
    }
    if (const auto* table = node.as_table()) {
        json::object object;
        for (const auto& [key, value] : *table) {
            object[key.str()] = convert(value, pointer + pointer_to(key.str()), depth + 1, source);
        }
        return object;
    }
    if (const auto* items = node.as_array()) {
        json::array array;
        for (const auto& item : *items) {
            array.push_back(convert(item, pointer + pointer_to(array.size()), depth + 1, source));
        }
        return array;
    }
    return node.visit([&]<typename Node>(const Node& leaf) -> json::value {
        if constexpr (toml::is_floating_point<Node>) {
            if (!std::isfinite(*leaf)) {
                throw ScenarioError(source, {{pointer, "must be a finite number"}});
            }
        }
        if constexpr (toml::is_string<Node> || toml::is_number<Node> || toml::is_boolean<Node>) {
            return json::value(*leaf);
        } else {
            std::ostringstream date_or_time;
            date_or_time << leaf;
            return json::value(date_or_time.str());
        }
    });
}

} // namespace

void parse_toml(std::string_view text, Source& source) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        throw ScenarioError({{source.name, 1, "", "the file is UTF-16; save it as UTF-8"}});
    }
    unsigned number = 0;
    for (const auto line : split(text, '\n')) {
        ++number;
        if (to_utf8(line) != line) {
            throw ScenarioError({{source.name, number, "", "this line is not UTF-8; save the file as UTF-8"}});
        }
        if (std::ranges::count(line, '.') > max_dots_on_a_line) {
            throw ScenarioError({{source.name, number, "", "more than 10000 dots on one line; split it"}});
        }
    }
    try {
        source.document = convert(toml::parse(text), "", 0, source).as_object();
    } catch (const toml::parse_error& error) {
        throw ScenarioError({{source.name, error.source().begin.line, "", std::string(error.description())}});
    }
}

} // namespace crashlab

#pragma once

#include <boost/url/pct_string_view.hpp>
#include <crashlab/json.hpp>
#include <crashlab/text.hpp>
#include <span>

// Reads queries and URL-encoded forms, for fixtures that link Boost::url. Each function reads all that it can, and
// puts what was wrong in `problem`, so that a fixture can refuse the request or go on.
namespace crashlab {

inline constexpr std::size_t max_field_depth = 32;

/// Always gives UTF-8.
inline std::string decode_percents(std::string_view text, bool plus_is_space, std::string& problem) {
    const auto encoded = boost::urls::make_pct_string_view(text);
    if (!encoded) {
        problem = "Invalid percent-encoding.";
        return to_utf8(text);
    }
    boost::urls::encoding_opts options;
    options.space_as_plus = plus_is_space;
    const auto decoded = encoded->decode(options);
    auto valid = to_utf8(decoded);
    if (valid != decoded) {
        problem = "Text must be UTF-8.";
    }
    return valid;
}

namespace forms {

/// `a[b][]` gives `a`, `b` and an empty step. A name with stray brackets is one step.
inline std::vector<std::string_view> steps_of(std::string_view name) {
    auto steps = split(name, '[');
    for (auto& step : std::span(steps).subspan(1)) {
        if (!step.ends_with(']') || steps.front().empty()) {
            return {name};
        }
        step.remove_suffix(1);
    }
    return steps;
}

/// False if it conflicts with an earlier field. Arrays are built as tables keyed by index, so that a large index
/// costs nothing.
inline bool add_field(json::object& fields, std::string_view name, std::string_view text) {
    const auto steps = steps_of(name);
    auto* place = &fields[steps.front()];
    for (const auto step : std::span(steps).subspan(1)) {
        if (place->is_string()) {
            return false;
        }
        auto& table = place->is_null() ? place->emplace_object() : place->get_object();
        place = &table[step.empty() ? std::to_string(table.size()) : std::string(step)];
    }
    if (place->is_null()) {
        *place = text;
        return true;
    }
    if (place->is_string()) {
        *place = json::object{{"0", *place}};
    }
    auto& repeated = place->get_object();
    return repeated.contains("0") && repeated.emplace(std::to_string(repeated.size()), text).second;
}

/// A table whose keys count up from 0 becomes an array.
inline void make_arrays(json::object& fields) {
    for (auto& field : fields) {
        auto* table = field.value().if_object();
        if (table == nullptr) {
            continue;
        }
        make_arrays(*table);
        std::size_t count = 0;
        while (table->contains(std::to_string(count))) {
            ++count;
        }
        if (count == table->size()) {
            json::array items;
            for (std::size_t index = 0; index < count; ++index) {
                items.push_back(std::move(table->at(std::to_string(index))));
            }
            field.value() = std::move(items);
        }
    }
}

} // namespace forms

/// `metadata[order]` makes a table; `a[0]`, `a[]` and a repeated name make arrays. Boost.URL's own query parser
/// refuses the bare brackets and spaces that clients send.
inline json::object decode_form(std::string_view text, std::string& problem) {
    constexpr std::ptrdiff_t max_fields = 10'000;
    json::object fields;
    if (std::ranges::count(text, '&') >= max_fields) {
        problem = "Too many parameters.";
        return fields;
    }
    for (const auto pair : split(text, '&')) {
        const auto equals = std::min(pair.find('='), pair.size());
        const auto name = decode_percents(pair.substr(0, equals), true, problem);
        if (std::ranges::count(name, '[') >= static_cast<std::ptrdiff_t>(max_field_depth)) {
            problem = "A parameter is nested too deeply.";
        } else if (!name.empty() &&
                   !forms::add_field(fields, name,
                                     decode_percents(pair.substr(std::min(equals + 1, pair.size())), true, problem))) {
            problem = "Conflicting values for the parameter " + quote(name) + ".";
        }
    }
    forms::make_arrays(fields);
    return fields;
}

inline json::object decode_query(std::string_view target, std::string& problem) {
    const auto mark = target.find('?');
    return mark == std::string_view::npos ? json::object() : decode_form(target.substr(mark + 1), problem);
}

/// For a JSON body, before it is parsed: a parsed value takes many times the bytes that spell it.
inline bool has_too_many_values(std::string_view text) {
    constexpr std::ptrdiff_t max_marks = 250'000;
    return std::ranges::count_if(text, [](char letter) { return letter == ',' || letter == '[' || letter == '{'; }) >
           max_marks;
}

} // namespace crashlab

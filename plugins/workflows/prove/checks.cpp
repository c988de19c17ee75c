#include "checks.hpp"

#include <charconv>
#include <crashlab/search.hpp>

#include "canonical.hpp"
#include "matching.hpp"

namespace crashlab::prove {
namespace {

/// A placeholder always gives text, so a number equals its decimal string.
bool same(const json::value& left, const json::value& right) {
    const auto has_digits = [](const json::value& value) { return value.is_number() || value.is_string(); };
    return has_digits(left) && has_digits(right) ? plain_text(left) == plain_text(right) : left == right;
}

bool status_holds(std::string_view op, const json::value& wanted, const json::value& status) {
    return op == "in" ? std::ranges::count(wanted.as_array(), status) > 0 : (wanted == status) == (op == "eq");
}

/// For a field or a header, which is null if it is missing.
bool value_holds(const json::object& assertion, const json::value* found) {
    const auto op = text_at(assertion, "op");
    if (op == "exists" || op == "absent") {
        return (found != nullptr) == (op == "exists");
    }
    const auto& wanted = assertion.at("value");
    if (op != "contains") {
        return (found != nullptr && same(*found, wanted)) == (op == "eq");
    }
    if (found != nullptr && found->is_array()) {
        return std::ranges::any_of(found->get_array(), [&](const auto& item) { return same(item, wanted); });
    }
    return found != nullptr && found->is_string() && contains(text_of(*found), plain_text(wanted));
}

std::optional<bool> json_holds(const json::object& assertion, const json::object& response) {
    if (response.contains("json")) {
        return value_holds(assertion, find_in_body(response, text_at(assertion, "path")));
    }
    // What only nearly is JSON, as with Python's NaN, may well hold the field.
    if (flag_at(response, "truncated") || matches(text_at(response, "text"), R"(^(\)\]\}',?)?\s*[{\[])")) {
        return std::nullopt;
    }
    return assertion.at("op") == "absent";
}

std::optional<bool> text_holds(const json::object& assertion, const json::object& response) {
    const auto wanted = text_at(assertion, "value");
    bool found = contains(text_at(response, "text"), wanted);
    if (const auto* body = response.if_contains("json")) {
        // However the app chose to space and escape it.
        found = found || contains(canonical(*body), wanted);
        for_each_scalar(*body, [&](const auto& scalar) { found = found || contains(plain_text(scalar), wanted); });
    }
    if (!found && flag_at(response, "truncated")) {
        return std::nullopt;
    }
    return found == (assertion.at("op") == "contains");
}

} // namespace

const json::value* find_in_body(const json::object& response, std::string_view path) {
    const auto* value = response.if_contains("json");
    for (const auto name : split(path, '.')) {
        std::size_t index = SIZE_MAX;
        if (value != nullptr && value->is_object()) {
            value = value->get_object().if_contains(name);
        } else if (value != nullptr && value->is_array() &&
                   std::from_chars(name.begin(), name.end(), index).ptr == name.end()) {
            value = value->get_array().if_contains(index);
        } else {
            return nullptr;
        }
    }
    return value;
}

std::optional<bool> holds(const json::object& assertion, const json::object& response) {
    const auto kind = text_at(assertion, "kind");
    if (kind == "status") {
        return status_holds(text_at(assertion, "op"), assertion.at("value"), response.at("status"));
    }
    if (kind == "header") {
        return value_holds(assertion, object_at(response, "headers").if_contains(text_at(assertion, "name")));
    }
    return kind == "json" ? json_holds(assertion, response) : text_holds(assertion, response);
}

std::string describe(const json::object& assertion) {
    std::vector<std::string> words;
    for (const auto* key : {"kind", "path", "name", "op"}) {
        if (assertion.contains(key)) {
            words.push_back(text_at(assertion, key));
        }
    }
    if (const auto* value = assertion.if_contains("value")) {
        words.push_back(canonical(*value));
    }
    return join(words, " ");
}

} // namespace crashlab::prove

#include "fields.hpp"

#include <crashlab/assertion.hpp>
#include <crashlab/json_text.hpp>
#include <crashlab/redaction.hpp>

#include "number.hpp"

namespace crashlab {
namespace {

std::string dotted(std::string_view written) {
    std::string name(written);
    std::erase(name, ']');
    std::ranges::replace(name, '[', '.');
    // As in a form's `tags[]`.
    if (name.ends_with('.')) {
        name.pop_back();
    }
    return name;
}

const json::value* find_path(const json::value& value, std::string_view path) {
    const auto beneath = [&](std::string_view name, const json::value& child) -> const json::value* {
        if (path == name) {
            return &child;
        }
        return path.starts_with(name) && path[name.size()] == '.' ? find_path(child, path.substr(name.size() + 1))
                                                                  : nullptr;
    };
    if (const auto* object = value.if_object()) {
        for (const auto& member : *object) {
            if (const auto* found = beneath(dotted(member.key()), member.value())) {
                return found;
            }
        }
    } else if (const auto* array = value.if_array()) {
        std::size_t index = 0;
        std::from_chars(path.data(), path.data() + path.size(), index);
        return index < array->size() ? beneath(std::to_string(index), (*array)[index]) : nullptr;
    }
    return value.is_string() && is_redacted(value) ? &value : nullptr;
}

void list_fields(const std::string& name, const json::value& value, ShortList& names) {
    if (names.is_cut()) {
        return;
    }
    const auto prefix = name.empty() ? name : name + ".";
    if (const auto* object = value.if_object(); object != nullptr && !object->empty()) {
        for (const auto& member : *object) {
            list_fields(prefix + dotted(member.key()), member.value(), names);
        }
    } else if (const auto* array = value.if_array(); array != nullptr && !array->empty()) {
        list_fields(prefix + "0", array->front(), names);
    } else if (!name.empty()) {
        names.add(quote(name, 60));
    }
}

/// A form has only text, and clients spell a flag `true` or `True`.
std::optional<bool> flag_of(const json::value& value) {
    if (value.is_bool()) {
        return value.get_bool();
    }
    for (const bool flag : {true, false}) {
        if (value.is_string() && equals_ignoring_case(text_of(value), flag ? "true" : "false")) {
            return flag;
        }
    }
    return std::nullopt;
}

bool same_value(const json::value& left, const json::value& right) {
    if (left.is_number() || right.is_number()) {
        return Number::from(left) && Number::from(left) == Number::from(right);
    }
    if (left.is_bool() || right.is_bool()) {
        return flag_of(left) == flag_of(right);
    }
    if (left.is_array() && right.is_array()) {
        return std::ranges::equal(left.get_array(), right.get_array(), same_value);
    }
    if (left.is_object() && right.is_object()) {
        return left.get_object().size() == right.get_object().size() &&
               std::ranges::all_of(left.get_object(), [&](const auto& member) {
                   const auto* other = right.get_object().if_contains(member.key());
                   return other != nullptr && same_value(member.value(), *other);
               });
    }
    return left == right;
}

/// Text such as `007` or `12e3` is more likely an id than an amount.
bool is_plain_decimal(std::string_view text) {
    constexpr std::size_t max_length = 20;
    return text.size() <= max_length && text.find_first_not_of("-.0123456789") == std::string_view::npos &&
           (!text.starts_with('0') || text.starts_with("0."));
}

/// Respells every number and flag as text, in one way.
void respell(json::value& value) {
    if (auto* object = value.if_object()) {
        for (auto& member : *object) {
            respell(member.value());
        }
    } else if (auto* array = value.if_array()) {
        std::ranges::for_each(*array, respell);
    } else if (const auto flag = flag_of(value)) {
        value = *flag ? "true" : "false";
    } else if (const auto number = Number::from(value);
               number && (value.is_number() || is_plain_decimal(text_of(value)))) {
        value = number->text();
    }
}

} // namespace

Field::Field(std::string_view written) : name_(dotted(written)) {
    if (std::ranges::count(split(name_, '.'), "") > 0) {
        throw invalid(quote(written) + R"( names no field; write it like "order" or "metadata.order")");
    }
}

const json::value* Field::in(const json::object& event) const {
    const auto* data = find_member(event, "data");
    return data != nullptr ? find_path(*data, name_) : nullptr;
}

std::optional<Field> field_at(const json::object& settings, std::string_view key) {
    if (!settings.contains(key)) {
        return std::nullopt;
    }
    return within(pointer_to(key), [&] { return Field(text_at(settings, key)); });
}

bool is_redacted(const json::value& value) {
    return value.is_string() ? contains(text_of(value), redaction_mark)
                             : value.is_structured() && contains(json::serialize(value), redaction_mark);
}

std::string key_of(const json::value& value) {
    constexpr std::size_t longest_kept = 64;
    auto respelt = value;
    respell(respelt);
    auto key = sorted_json(respelt);
    return key.size() > longest_kept ? sha256(key) : key;
}

std::string describe(const json::value& value) {
    constexpr std::size_t max_length = 120;
    if (value.is_string()) {
        return quote(text_of(value));
    }
    const auto number = Number::from(value);
    const auto text = number ? number->text() : sorted_json(value);
    return text.size() > max_length ? text.substr(0, max_length) + "..." : text;
}

Filter::Filter(const json::object& settings, std::string_view key) {
    within(pointer_to(key), [&] { add("", object_at(settings, key)); });
}

void Filter::add(const std::string& prefix, const json::object& table) {
    for (const auto& member : table) {
        Field field(prefix + std::string(member.key()));
        if (const auto* nested = member.value().if_object(); nested != nullptr && !nested->empty()) {
            add(field.name() + ".", *nested);
        } else if (std::ranges::any_of(wanted_, [&](const auto& item) { return item.first.name() == field.name(); })) {
            throw invalid("the field " + quote(field.name()) + " is named twice");
        } else {
            wanted_.emplace_back(std::move(field), member.value());
        }
    }
}

Filter::Match Filter::match(const json::object& event) const {
    auto result = Match::yes;
    for (const auto& [field, wanted] : wanted_) {
        const auto* value = field.in(event);
        if (value != nullptr && is_redacted(*value)) {
            result = Match::redacted;
        } else if (value == nullptr || !same_value(*value, wanted)) {
            return Match::no;
        }
    }
    return result;
}

std::vector<Field> Filter::fields() const {
    std::vector<Field> fields;
    std::ranges::transform(wanted_, std::back_inserter(fields), [](const auto& item) { return item.first; });
    return fields;
}

std::string Filter::text() const {
    std::string text;
    for (const auto& [field, wanted] : wanted_) {
        text += (text.empty() ? " with " : " and ") + printable(field.name()) + " = " + describe(wanted);
    }
    return text;
}

void FieldCensus::add(const json::object& event) {
    std::erase_if(unseen_, [&](const Field& field) { return field.in(event) != nullptr; });
    if (!unseen_.empty()) {
        if (const auto* data = find_member(event, "data")) {
            list_fields("", *data, seen_);
        }
        cite(cited_, event.at("seq"));
    }
}

std::optional<json::object> FieldCensus::doubt(std::string_view noun, std::string_view pattern) const {
    if (unseen_.empty() || cited_.empty()) {
        return std::nullopt;
    }
    return inconclusive("no " + std::string(noun) + " at " + quote(pattern) + " has the field " +
                            quote(unseen_.front().name()) +
                            (seen_.empty() ? "; they have no fields" : "; the fields seen are " + seen_.text()),
                        cited_);
}

} // namespace crashlab

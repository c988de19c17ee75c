#include "core/base/schema.hpp"

#include <cmath>
#include <crashlab/json_text.hpp>
#include <crashlab/problem.hpp>
#include <map>
#include <optional>
#include <set>

#include "core/base/regex.hpp"
#include "core/base/schema_part.hpp"
#include "core/base/spelling.hpp"

namespace crashlab {
namespace {

constexpr std::size_t most_issues = 32;

bool has_type(const json::value& value, std::string_view type) {
    if (type == "integer") {
        return value.is_number() && (!value.is_double() || std::trunc(value.get_double()) == value.get_double());
    }
    return (type == "number" && value.is_number()) || (type == "string" && value.is_string()) ||
           (type == "object" && value.is_object()) || (type == "array" && value.is_array()) ||
           (type == "boolean" && value.is_bool()) || (type == "null" && value.is_null());
}

std::string describe_type(std::string_view type) {
    return type == "object" ? "a table" : (type == "array" || type == "integer" ? "an " : "a ") + std::string(type);
}

std::string describe(const json::value& value) {
    if (value.is_structured()) {
        return describe_type(value.is_object() ? "object" : "array");
    }
    return value.is_string() ? quote(text_of(value), 60) : sorted_json(value);
}

bool same_value(const json::value& left, const json::value& right) {
    return left.is_number() && right.is_number() ? left.to_number<double>() == right.to_number<double>()
                                                 : left == right;
}

/// What a bound such as `minLength` measures, if it applies to this value.
std::optional<double> measure(const json::value& value, std::string_view keyword) {
    if (keyword.ends_with("Length") && value.is_string()) {
        return std::ranges::count_if(text_of(value), [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
    }
    if (keyword.ends_with("Items") && value.is_array()) {
        return value.get_array().size();
    }
    if (keyword.ends_with("Properties") && value.is_object()) {
        return value.get_object().size();
    }
    return keyword.ends_with("imum") && value.is_number() ? std::optional(value.to_number<double>()) : std::nullopt;
}

class Checker {
  public:
    /// The references that are being followed, each with the value that it is applied to.
    using Following = std::set<std::pair<const json::value*, const json::value*>>;

    Checker(const json::value& root, Following& following) : root_(root), following_(following) {}

    std::vector<SchemaIssue> run(const json::value& schema, const json::value& value) {
        check(schema, value, "");
        return std::move(issues_);
    }

  private:
    /// One keyword of one schema, applied to one value.
    struct Step {
        const json::object& schema;
        std::string_view keyword;
        const json::value& rule;
        const json::value& value;
        const std::string& pointer;
    };
    using Rule = void (Checker::*)(const Step&);

    void check(const json::value& schema, const json::value& value, const std::string& pointer) {
        static const std::map<std::string_view, Rule> rules{
            {"type", &Checker::type},
            {"enum", &Checker::choice},
            {"const", &Checker::choice},
            {"properties", &Checker::properties},
            {"additionalProperties", &Checker::other_properties},
            {"propertyNames", &Checker::property_names},
            {"required", &Checker::required},
            {"items", &Checker::items},
            {"uniqueItems", &Checker::unique_items},
            {"pattern", &Checker::pattern},
            {"minLength", &Checker::bound},
            {"maxLength", &Checker::bound},
            {"minItems", &Checker::bound},
            {"maxItems", &Checker::bound},
            {"minProperties", &Checker::bound},
            {"minimum", &Checker::bound},
            {"maximum", &Checker::bound},
            {"exclusiveMinimum", &Checker::bound},
            {"allOf", &Checker::all_of},
            {"anyOf", &Checker::any_of},
            {"not", &Checker::none_of},
            {"if", &Checker::conditional},
            {"$ref", &Checker::reference},
        };
        static const std::set<std::string_view> passive{"title",   "description", "default", "examples",
                                                        "$schema", "$defs",       "then",    "else"};
        if (schema.is_bool()) {
            if (!schema.get_bool()) {
                report(pointer, "is not allowed here");
            }
            return;
        }
        for (const auto& member : schema.as_object()) {
            const std::string_view keyword = member.key();
            if (const auto rule = rules.find(keyword); rule != rules.end()) {
                (this->*rule->second)({schema.get_object(), keyword, member.value(), value, pointer});
            } else if (!passive.contains(keyword)) {
                throw failure("harness_internal_error", "a schema uses the unknown keyword " + quote(keyword));
            }
        }
    }

    void report(const std::string& pointer, std::string message) {
        if (!full()) {
            issues_.push_back({pointer, std::move(message)});
        }
    }

    [[nodiscard]] bool full() const { return issues_.size() >= most_issues; }

    [[nodiscard]] bool fits(const json::value& schema, const json::value& value) const {
        return Checker(root_, following_).run(schema, value).empty();
    }

    void type(const Step& step) {
        std::vector<std::string> wanted;
        for (const auto& name : step.rule.is_array() ? step.rule.get_array() : json::array(1, step.rule)) {
            if (has_type(step.value, text_of(name))) {
                return;
            }
            wanted.push_back(describe_type(text_of(name)));
        }
        report(step.pointer, "must be " + join(wanted, " or ") + ", not " + describe(step.value));
    }

    void choice(const Step& step) {
        std::vector<std::string> choices;
        for (const auto& allowed : step.keyword == "enum" ? step.rule.as_array() : json::array(1, step.rule)) {
            if (same_value(allowed, step.value)) {
                return;
            }
            choices.push_back(allowed.is_string() ? std::string(text_of(allowed)) : sorted_json(allowed));
        }
        report(step.pointer, "cannot be " + describe(step.value) +
                                 suggest(step.value.is_string() ? text_of(step.value) : "", choices));
    }

    template <typename Visit>
    void for_each_member(const Step& step, Visit visit) {
        if (const auto* object = step.value.if_object()) {
            for (const auto* member = object->begin(); member != object->end() && !full(); ++member) {
                visit(member->key(), member->value(), step.pointer + pointer_to(member->key()));
            }
        }
    }

    void properties(const Step& step) {
        for_each_member(step, [&](std::string_view key, const json::value& value, const std::string& pointer) {
            if (const auto* schema = step.rule.as_object().if_contains(key)) {
                check(*schema, value, pointer);
            }
        });
    }

    void other_properties(const Step& step) {
        const auto& known = object_at(step.schema, "properties");
        for_each_member(step, [&](std::string_view key, const json::value& value, const std::string& pointer) {
            if (known.contains(key)) {
                return;
            }
            if (step.rule != false) {
                check(step.rule, value, pointer);
                return;
            }
            std::vector<std::string> keys;
            for (const auto& member : known) {
                keys.emplace_back(member.key());
            }
            report(pointer, "unknown key " + quote(key) + suggest(key, keys));
        });
    }

    void property_names(const Step& step) {
        for_each_member(step, [&](std::string_view key, const json::value& /*value*/, const std::string& pointer) {
            check(step.rule, json::value(key), pointer);
        });
    }

    void required(const Step& step) {
        const auto* object = step.value.if_object();
        for (const auto& key : step.rule.as_array()) {
            if (object == nullptr || object->contains(text_of(key))) {
                continue;
            }
            const auto* near = std::ranges::find_if(
                *object, [&](const auto& member) { return edit_distance(member.key(), text_of(key)) <= 1; });
            if (near == object->end()) {
                report(step.pointer, "needs the key " + quote(text_of(key)));
            } else {
                report(step.pointer + pointer_to(near->key()),
                       "unknown key " + quote(near->key()) + suggest(near->key(), {std::string(text_of(key))}));
            }
        }
    }

    void items(const Step& step) {
        const auto* array = step.value.if_array();
        for (std::size_t index = 0; array != nullptr && index < array->size() && !full(); ++index) {
            check(step.rule, (*array)[index], step.pointer + pointer_to(index));
        }
    }

    void unique_items(const Step& step) {
        if (!step.rule.as_bool() || !step.value.is_array()) {
            return;
        }
        std::set<std::string> seen;
        for (const auto& item : step.value.get_array()) {
            if (!seen.insert(sorted_json(item)).second) {
                report(step.pointer, "holds " + describe(item) + " twice");
            }
        }
    }

    void pattern(const Step& step) {
        const std::string regex(text_of(step.rule));
        if (step.value.is_string() && !regex_search(regex, text_of(step.value))) {
            report(step.pointer, describe(step.value) + " does not match " + regex);
        }
    }

    void bound(const Step& step) {
        const auto size = measure(step.value, step.keyword);
        const auto limit = step.rule.to_number<double>();
        const bool upper = step.keyword.starts_with("max");
        const bool exclusive = step.keyword.starts_with("exclusive");
        if (!size || (upper ? *size <= limit : exclusive ? *size > limit : *size >= limit)) {
            return;
        }
        const auto amount = (upper ? "at most " : exclusive ? "more than " : "at least ") + sorted_json(step.rule);
        if (step.value.is_number()) {
            report(step.pointer, "must be " + amount + ", not " + describe(step.value));
        } else if (*size == 0) {
            report(step.pointer, "must not be empty");
        } else {
            report(step.pointer, "must have " + amount + (step.value.is_string() ? " characters" : " entries"));
        }
    }

    void all_of(const Step& step) {
        for (const auto& schema : step.rule.as_array()) {
            check(schema, step.value, step.pointer);
        }
    }

    void any_of(const Step& step) {
        std::vector<std::string> reasons;
        for (const auto& schema : step.rule.as_array()) {
            const auto issues = Checker(root_, following_).run(schema, step.value);
            if (issues.empty()) {
                return;
            }
            reasons.push_back(issues[0].pointer + (issues[0].pointer.empty() ? "" : ": ") + issues[0].message);
        }
        report(step.pointer, join(reasons, ", or "));
    }

    void none_of(const Step& step) {
        if (fits(step.rule, step.value)) {
            const auto keys = step.rule.is_object() ? join(texts_at(step.rule.get_object(), "required"), " with ") : "";
            report(step.pointer, keys.empty() ? "cannot be " + describe(step.value) : "cannot have " + keys + " here");
        }
    }

    void conditional(const Step& step) {
        if (const auto* branch = step.schema.if_contains(fits(step.rule, step.value) ? "then" : "else")) {
            check(*branch, step.value, step.pointer);
        }
    }

    void reference(const Step& step) {
        const auto [entry, is_new] = following_.emplace(&step.rule, &step.value);
        if (!is_new) {
            throw failure("harness_internal_error", "the $ref " + quote(text_of(step.rule)) + " leads back to itself");
        }
        check(root_.at_pointer(text_of(step.rule).substr(1)), step.value, step.pointer);
        following_.erase(entry);
    }

    const json::value& root_;
    Following& following_;
    std::vector<SchemaIssue> issues_;
};

} // namespace

std::vector<SchemaIssue> find_schema_issues(const json::value& schema, const json::value& document) {
    return find_issues_under(schema, schema, document);
}

std::vector<SchemaIssue> find_issues_under(const json::value& root, const json::value& part,
                                           const json::value& document) {
    Checker::Following following;
    return Checker(root, following).run(part, document);
}

} // namespace crashlab

// What a service holds at the end, by its own account.
#include <re2/re2.h>

#include <charconv>
#include <crashlab/assertion.hpp>
#include <crashlab/json_text.hpp>
#include <crashlab/redaction.hpp>

namespace crashlab {
namespace {

json::object probe_of(const json::object& settings) {
    const auto* how = settings.contains("command") ? "command" : "request";
    return {{"of", settings.at("of")}, {how, settings.at(how)}};
}

std::string describe_probe(const json::object& settings) {
    const bool is_command = settings.contains("command");
    return (is_command ? "the command " + quote(join(texts_at(settings, "command"), " ")) + " in "
                       : quote(text_at(settings, "request")) + " to ") +
           text_at(settings, "of");
}

/// A string is its own text; anything else is written as JSON.
std::string as_text(const json::value& value) {
    return value.is_string() ? std::string(text_of(value)) : sorted_json(value);
}

std::string_view without_final_breaks(std::string_view text) {
    return text.substr(0, text.find_last_not_of("\r\n") + 1);
}

std::string expectation(const json::object& settings) {
    std::vector<std::string> parts;
    for (const std::string key : {"equals", "contains", "matches"}) {
        if (settings.contains(key)) {
            parts.push_back(key + " " + quote(as_text(settings.at(key))));
        }
    }
    if (settings.contains("count")) {
        parts.push_back("is a list of " + as_text(settings.at("count")));
    }
    return join(parts, " and ");
}

std::string subject(const json::object& settings) {
    const auto field = text_at(settings, "field");
    return (field.empty() ? "the" : "the field " + quote(field) + " of the") + " answer to " + describe_probe(settings);
}

bool matches(const json::object& settings, std::string_view text) {
    const RE2 pattern("(?m)" + text_at(settings, "matches"), RE2::Quiet);
    if (!pattern.ok()) {
        throw invalid("not a valid RE2 pattern: " + pattern.error(), "/matches");
    }
    return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

const json::value* find_field(const json::value& document, std::string_view path) {
    const auto* value = &document;
    for (const auto step : path.empty() ? std::vector<std::string_view>() : split(path, '.')) {
        std::size_t index = SIZE_MAX;
        const bool is_index =
            std::from_chars(step.data(), step.data() + step.size(), index).ptr == step.data() + step.size();
        value = value->is_object()              ? value->get_object().if_contains(step)
                : value->is_array() && is_index ? value->get_array().if_contains(index)
                                                : nullptr;
        if (value == nullptr) {
            break;
        }
    }
    return value;
}

/// A number is compared by value, so that 25 equals "25.00".
bool equals(const json::value& wanted, std::string_view text) {
    boost::system::error_code malformed;
    const auto seen = wanted.is_number() ? json::parse(text, malformed) : nullptr;
    if (seen.is_number() && (seen.is_double() || wanted.is_double())) {
        return seen.to_number<double>() == wanted.to_number<double>();
    }
    return seen.is_number() ? seen == wanted : without_final_breaks(text) == without_final_breaks(as_text(wanted));
}

json::object judge_text(const json::object& settings, std::string_view text) {
    const auto* wanted = settings.if_contains("equals");
    if ((wanted != nullptr && !equals(*wanted, text)) || !contains(text, text_at(settings, "contains")) ||
        !matches(settings, text)) {
        return failed(subject(settings) + " is " + quote(text, 300));
    }
    return passed(subject(settings) + " " + expectation(settings));
}

json::object judge_json(const json::object& settings, std::string_view text) {
    boost::system::error_code malformed;
    const auto document = json::parse(text, malformed);
    if (malformed) {
        return inconclusive("the answer to " + describe_probe(settings) + " is not JSON: " + quote(text));
    }
    const auto* value = find_field(document, text_at(settings, "field"));
    if (value == nullptr) {
        return failed(subject(settings) + " is missing from " + quote(text, 300));
    }
    if (settings.contains("count")) {
        if (!value->is_array()) {
            return inconclusive(subject(settings) + " is no list, so name one with `field`: " + quote(as_text(*value)));
        }
        if (const auto count = std::ssize(value->get_array()); count != integer_at(settings, "count")) {
            return failed(subject(settings) + " is a list of " + std::to_string(count) + ": " +
                          quote(as_text(*value), 300));
        }
    }
    return judge_text(settings, as_text(*value));
}

struct State {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["of"],
        "properties": {
            "of": {"description": "The name of a service.", "type": "string"},
            "command": {"description": "Run in its box.", "type": "array", "minItems": 1, "items": {"type": "string"}},
            "request": {"description": "Sent to it, such as GET /refunds.", "type": "string"},
            "field": {"description": "A dotted path into a JSON answer.", "type": "string", "minLength": 1},
            "equals": {"description": "The whole answer, less final line breaks.", "type": ["string", "number", "boolean"]},
            "contains": {"description": "Text that it holds somewhere.", "type": "string", "minLength": 1},
            "matches": {"description": "An RE2 pattern that it matches somewhere.", "type": "string", "minLength": 1},
            "count": {"description": "The length of a JSON list.", "type": "integer", "minimum": 0}
        }
    })";

    static json::object plan(const json::object& settings) {
        if (settings.contains("command") == settings.contains("request")) {
            throw invalid("a state assertion needs either `command` or `request`");
        }
        if (expectation(settings).empty()) {
            throw invalid("a state assertion needs `equals`, `contains`, `matches` or `count`");
        }
        matches(settings, "");
        return {{"expectation", "At the end, " + subject(settings) + " " + expectation(settings) + "."},
                {"probe", probe_of(settings)}};
    }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        const auto services = evidence.fact("services");
        const auto& probes = array_at(object_at(services, text_at(settings, "of")), "probes");
        const auto* found =
            std::ranges::find_if(probes, [&](const auto& item) { return item.at("probe") == probe_of(settings); });
        if (found == probes.end()) {
            return inconclusive(describe_probe(settings) + " was not tried");
        }
        const auto& answer = found->as_object();
        if (answer.contains("problem")) {
            return inconclusive(describe_probe(settings) + " " + text_at(answer, "problem"));
        }
        const auto blob = text_at(answer, "blob");
        const auto text = evidence.blob(blob);
        if (!text || was_redacted(evidence, blob)) {
            return inconclusive("the answer to " + describe_probe(settings) + " was not kept as it came");
        }
        return settings.contains("field") || settings.contains("count")
                   ? judge_json(settings, *text)
                   : judge_text(settings, without_final_breaks(*text));
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::State>);

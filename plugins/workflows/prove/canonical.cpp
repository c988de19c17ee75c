#include "canonical.hpp"

#include <boost/json/parser.hpp>
#include <charconv>
#include <cmath>
#include <crashlab/host.hpp>

namespace crashlab::prove {
namespace {

void round_number(json::value& value) {
    if (!value.is_double()) {
        return;
    }
    constexpr int reliable_digits = 15;
    auto number = value.get_double();
    std::array<char, 32> digits{};
    const auto* end =
        std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, reliable_digits).ptr;
    if (std::from_chars(digits.data(), end, number).ec != std::errc() || !std::isfinite(number)) {
        value = nullptr;
    } else if (std::trunc(number) == number && std::abs(number) < 0x1p63) {
        value = static_cast<std::int64_t>(number);
    } else if (number > 0 && number < 0x1p64 && std::trunc(number) == number) {
        value = static_cast<std::uint64_t>(number);
    } else {
        value = number;
    }
}

std::string_view without_mark(std::string_view text) {
    constexpr std::string_view mark = "\xef\xbb\xbf";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

/// Leaves in `text` only what came before an error.
json::value parse_rounded(std::string_view& text, std::size_t max_depth, boost::system::error_code& error) {
    json::parse_options options;
    options.max_depth = max_depth;
    json::parser parser({}, options);
    text = without_mark(text);
    text = text.substr(0, parser.write(text, error));
    auto value = error ? json::value() : parser.release();
    for_each_scalar(value, round_number);
    return value;
}

/// Array indexes come first, by value; other keys follow by UTF-16 unit.
std::pair<std::uint32_t, std::u16string> order_of(std::string_view key) {
    std::uint32_t index = 0;
    const auto [end, error] = std::from_chars(key.begin(), key.end(), index);
    if (error != std::errc() || std::to_string(index) != key) {
        index = UINT32_MAX;
    }
    std::u16string units;
    for_each_character(key, [&](int code, std::string_view /*bytes*/) {
        boost::locale::utf::utf_traits<char16_t>::encode(code < 0 ? 0xfffd : code, std::back_inserter(units));
    });
    return {index, std::move(units)};
}

void write_double(double number, std::string& text) {
    const bool fixed = std::abs(number) >= 1e-6 && std::abs(number) < 1e21;
    std::array<char, 48> digits{};
    const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
    std::string written(digits.data(), std::to_chars(digits.begin(), digits.end(), number, format).ptr);
    if (const auto padding = written.find("e-0"); padding != std::string::npos) {
        written.erase(padding + 2, 1);
    }
    text += written;
}

void write(const json::value& value, std::string& text) {
    std::string_view separator;
    if (const auto* object = value.if_object()) {
        std::vector<std::pair<decltype(order_of("")), const json::key_value_pair*>> members;
        for (const auto& member : *object) {
            members.emplace_back(order_of(member.key()), &member);
        }
        std::sort(members.begin(), members.end());
        text += '{';
        for (const auto& [order, member] : members) {
            text.append(std::exchange(separator, ",")).append(json::serialize(member->key())).append(":");
            write(member->value(), text);
        }
        text += '}';
    } else if (const auto* array = value.if_array()) {
        text += '[';
        for (const auto& item : *array) {
            text += std::exchange(separator, ",");
            write(item, text);
        }
        text += ']';
    } else if (value.is_double()) {
        write_double(value.get_double(), text);
    } else {
        text += json::serialize(value);
    }
}

} // namespace

std::optional<json::value> parse_if_json(std::string_view text) {
    boost::system::error_code error;
    auto value = parse_rounded(text, max_input_depth, error);
    return error ? std::nullopt : std::optional(std::move(value));
}

json::object read_document(const fs::path& path, std::size_t max_bytes, std::size_t max_depth) {
    std::string text;
    try {
        text = read_file(path, max_bytes);
    } catch (const std::system_error& error) {
        throw invalid("cannot be read: " + error.code().message());
    }
    boost::system::error_code error;
    std::string_view parsed = text;
    auto value = parse_rounded(parsed, max_depth, error);
    if (error || !value.is_object()) {
        const auto line = std::to_string(std::ranges::count(parsed, '\n') + 1);
        throw invalid("must be one JSON object, in UTF-8" +
                      (error ? " (line " + line + ": " + error.message() + ")" : ""));
    }
    return std::move(value.get_object());
}

void require_schema(std::string_view schema, const json::object& document) {
    if (const auto issues = check_schema(schema, json::serialize(document)); !issues.empty()) {
        throw invalid(text_at(issues[0].as_object(), "message"), text_at(issues[0].as_object(), "pointer"));
    }
}

std::string canonical(const json::value& value) {
    std::string text;
    write(value, text);
    return text;
}

std::string digest(const json::value& value) {
    return sha256(canonical(value));
}

std::string plain_text(const json::value& value) {
    return value.is_string() ? std::string(text_of(value)) : canonical(value);
}

std::size_t count_characters(std::string_view text) {
    std::size_t count = 0;
    for_each_character(text, [&](int /*code*/, std::string_view /*bytes*/) { ++count; });
    return count;
}

} // namespace crashlab::prove

#pragma once

#include <charconv>
#include <crashlab/json.hpp>
#include <crashlab/text.hpp>

namespace crashlab {

/// Writes JSON as Python's `json.dumps(sort_keys=True)` does: sorted, ASCII, and so safe on a terminal.
class SortedJsonWriter {
  public:
    /// An indent of 0 gives one line.
    static std::string write(const json::value& value, std::size_t indent) {
        SortedJsonWriter writer(indent);
        writer.add(value, 0);
        return std::move(writer.text_);
    }

  private:
    explicit SortedJsonWriter(std::size_t indent) : indent_(indent) {}

    void add(const json::value& value, std::size_t depth) {
        if (const auto* object = value.if_object()) {
            std::vector<const json::key_value_pair*> members;
            for (const auto& member : *object) {
                members.push_back(&member);
            }
            std::ranges::sort(members, {}, [](const auto* member) { return std::string_view(member->key()); });
            add_items("{}", members, depth, [&](const auto* member) {
                add_string(member->key());
                text_ += ": ";
                add(member->value(), depth + 1);
            });
        } else if (const auto* array = value.if_array()) {
            add_items("[]", *array, depth, [&](const auto& item) { add(item, depth + 1); });
        } else if (value.is_string()) {
            add_string(text_of(value));
        } else if (value.is_double()) {
            std::array<char, 32> digits{};
            text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value.get_double()).ptr);
        } else {
            text_ += json::serialize(value);
        }
    }

    template <typename Items, typename AddItem>
    void add_items(std::string_view brackets, const Items& items, std::size_t depth, AddItem add_item) {
        text_ += brackets[0];
        std::string_view separator;
        for (const auto& item : items) {
            text_ += separator;
            start_line(depth + 1);
            add_item(item);
            separator = indent_ > 0 ? "," : ", ";
        }
        if (!items.empty()) {
            start_line(depth);
        }
        text_ += brackets[1];
    }

    void start_line(std::size_t depth) {
        if (indent_ > 0) {
            text_.append(1, '\n').append(depth * indent_, ' ');
        }
    }

    void add_string(std::string_view bytes) {
        text_ += '"';
        for_each_character(bytes, [&](int code, std::string_view character) {
            constexpr std::string_view special = "\"\\\n\r\t\b\f";
            constexpr std::string_view letters = "\"\\nrtbf";
            const auto point = code < 0 ? 0xfffdU : static_cast<unsigned>(code);
            if (const auto index = special.find(character[0]); index != std::string_view::npos) {
                text_.append(1, '\\').append(1, letters[index]);
            } else if (point >= 0x20 && point < 0x7f) {
                text_ += character;
            } else if (point < 0x10000) {
                text_ += hex_escape('u', 4, point);
            } else {
                text_ += hex_escape('u', 4, 0xd7c0 + (point >> 10U)) + hex_escape('u', 4, 0xdc00 + (point & 0x3ffU));
            }
        });
        text_ += '"';
    }

    std::size_t indent_;
    std::string text_;
};

inline std::string sorted_json(const json::value& value, std::size_t indent = 0) {
    return SortedJsonWriter::write(value, indent);
}

} // namespace crashlab

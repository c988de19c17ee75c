#pragma once

#include <crashlab/json.hpp>
#include <crashlab/system.hpp>
#include <optional>

// JSON that reads back as it was written, and so can be hashed.
namespace crashlab::prove {

/// For specs and replies. Leaves room for the documents that hold them.
inline constexpr std::size_t max_input_depth = 128;

/// Skips a byte order mark. Fractions keep 15 digits, which is what Boost's parser gets right; `1.0` becomes `1`.
std::optional<json::value> parse_if_json(std::string_view text);
/// Refuses, by the file's name, anything but a JSON object.
json::object read_document(const fs::path& path, std::size_t max_bytes, std::size_t max_depth = max_input_depth);
/// Refuses the document unless it fits the schema.
void require_schema(std::string_view schema, const json::object& document);

/// As JavaScript writes an object whose keys were sorted.
std::string canonical(const json::value& value);
std::string digest(const json::value& value);
/// A string as it is, and anything else in its canonical form.
std::string plain_text(const json::value& value);
std::size_t count_characters(std::string_view text);

/// Runs `work`, and puts the file and the field in front of what it refuses.
template <typename Work>
auto about_file(const fs::path& file, Work work) {
    try {
        return work();
    } catch (const Problem& problem) {
        if (problem.status != CRASHLAB_INVALID) {
            throw;
        }
        throw invalid(printable(file.native()) + ": " +
                      (problem.pointer.empty() ? "" : printable(problem.pointer) + ": ") + problem.what());
    }
}

/// Calls `visit(scalar)` for all that are in a value, which may be const or not.
template <typename Value, typename Visit>
void for_each_scalar(Value& value, const Visit& visit) {
    if (auto* object = value.if_object()) {
        for (auto& member : *object) {
            for_each_scalar(member.value(), visit);
        }
    } else if (auto* array = value.if_array()) {
        for (auto& item : *array) {
            for_each_scalar(item, visit);
        }
    } else {
        visit(value);
    }
}

} // namespace crashlab::prove

#pragma once

#include <crashlab/evidence.hpp>

// What `effects` and `calls` share. `type` is the type of event to count.
namespace crashlab {

inline constexpr const char* counting_schema = R"({
    "type": "object",
    "additionalProperties": false,
    "required": ["of"],
    "properties": {
        "of": {"description": "A point; `*` matches any text.", "type": "string", "minLength": 1},
        "where": {"description": "Only records whose fields have these values.", "type": "object"},
        "per": {"description": "Check the bounds for each value of this field.", "type": "string"},
        "sum": {"description": "Add up this field instead of counting.", "type": "string"},
        "exactly": {"description": "The count or sum.", "type": "number"},
        "at_most": {"description": "The greatest count or sum allowed.", "type": "number"},
        "at_least": {"description": "The least count or sum allowed.", "type": "number"}
    }
})";

json::object plan_count(std::string_view type, const json::object& settings);
json::object judge_count(std::string_view type, const json::object& settings, const Evidence& evidence);

} // namespace crashlab

#pragma once

#include <crashlab/assertion.hpp>
#include <crashlab/format.hpp>

namespace crashlab::iops {

/// Translates scenario JSON and agent.json.
struct ScenarioFormat {
    static json::object read_scenario(const json::object& request);
    static json::object read_agent(const std::string& path);
};

/// Writes and reads the five evidence files.
struct ReportFormat {
    static json::object write_trial(const Evidence& evidence, FileSink files);
    static json::object read_trial(const json::object& request);
};

/// A built-in assertion, a predicate, or the condition that the selected action was seen.
struct Assertion {
    static constexpr const char* schema = R"({
        "type": "object", "additionalProperties": false, "required": ["fixture", "check", "expectation"],
        "properties": {
            "fixture": {"type": "string"},
            "check": {"type": ["string", "object"]},
            "expectation": {"type": "string"},
            "observation": {"type": "object"},
            "read": {"type": "array", "items": {"type": "string"}}}})";

    static json::object plan(const json::object& settings);
    static json::object judge(const json::object& settings, const Evidence& evidence);
};

/// What `test` and `report` print of a result.
json::object summarize(const json::object& result);

} // namespace crashlab::iops

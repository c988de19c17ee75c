#pragma once

#include <crashlab/json.hpp>

namespace crashlab {

struct SchemaIssue {
    std::string pointer;
    std::string message;
};

/// Checks a document against the part of JSON Schema that docs/plugins.md lists, in words meant for the
/// document's author. Throws on any other keyword, so that no rule goes unchecked in silence.
std::vector<SchemaIssue> find_schema_issues(const json::value& schema, const json::value& document);

} // namespace crashlab

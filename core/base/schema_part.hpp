#pragma once

#include "core/base/schema.hpp"

namespace crashlab {

/// As `find_schema_issues`, against one part of a schema whose references are relative to `root`.
std::vector<SchemaIssue> find_issues_under(const json::value& root, const json::value& part,
                                           const json::value& document);

} // namespace crashlab

#pragma once

#include <functional>

#include "core/evidence/store.hpp"

namespace crashlab {

using DigestVisitor = std::function<void(std::string_view digest)>;
using ForEachDigest = std::function<void(const DigestVisitor&)>;

/// Has a run format write its report, which appears whole at `path` and replaces what was there.
void write_run_report(std::string_view format, const fs::path& path, const json::object& summary,
                      const ForEachDigest& for_each);

} // namespace crashlab

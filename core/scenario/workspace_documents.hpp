#pragma once

#include "core/scenario/source.hpp"

namespace crashlab {

/// Parses those of `paths` that the workspace's file entries hold, as TOML or else JSON, and gives them by path.
/// Refuses one that does not parse, or that a link takes out of the workspace.
json::object read_workspace_documents(const json::array& entries, const std::vector<std::string>& paths);

} // namespace crashlab

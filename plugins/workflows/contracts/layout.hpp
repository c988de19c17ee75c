#pragma once

#include <crashlab/json.hpp>

namespace crashlab::contracts {

inline constexpr const char* root_directory = "/workspace/root";
inline constexpr const char* home_directory = "/var/lib/agent";

/// `{kind, real, link?}` for each path in a filled contract's policy, as it will be once the fixtures are made.
/// A kind is `directory`, `file` or `absent`, and `real` has every link followed.
json::object describe_paths(const json::object& contract);

} // namespace crashlab::contracts

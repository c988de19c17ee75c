#pragma once

#include "canonical.hpp"

namespace crashlab::prove {

/// Checks a proof spec and gives its normal form. What is odd but allowed is added to `warnings`.
json::object read_spec(const fs::path& file, std::vector<std::string>& warnings);

/// Puts each captured value in place of its `{{name}}`. Gives nothing if one has not been captured.
std::optional<std::string> fill(std::string_view text, const json::object& captured);
/// Fills every string in a value.
json::value fill_strings(json::value value, const json::object& captured);

} // namespace crashlab::prove

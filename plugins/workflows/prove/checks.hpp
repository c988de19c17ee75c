#pragma once

#include <crashlab/json.hpp>
#include <optional>

// A response is `{status, headers, json?, text?, truncated}`, as it came or as it is stored.
namespace crashlab::prove {

/// Null if there is nothing at that dotted path.
const json::value* find_in_body(const json::object& response, std::string_view path);

/// Gives nothing if the answer lies in a part of the body that was not read or not understood.
std::optional<bool> holds(const json::object& assertion, const json::object& response);

/// Such as `json owner eq "ann"`.
std::string describe(const json::object& assertion);

} // namespace crashlab::prove

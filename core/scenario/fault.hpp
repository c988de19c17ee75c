#pragma once

#include <chrono>
#include <crashlab/json.hpp>
#include <optional>
#include <set>

namespace crashlab {

/// `own` is any kind that a fixture declares, and carries out itself.
enum class FaultKind : std::uint8_t { status, reset, hang, delay, truncate, garbage, disk_error, kill, own };
enum class Effect : std::uint8_t { skipped, applied, late, last, twice };

struct Fault {
    /// Its place in the scenario.
    std::size_t index = 0;
    std::string at;
    FaultKind kind{};
    std::string kind_name;
    Effect effect{};
    std::int64_t nth = 1;
    std::int64_t times = 1;
    /// The HTTP status or the errno.
    int code = 0;
    std::optional<std::chrono::seconds> retry_after;
    bool retry_after_as_date = false;
    std::chrono::milliseconds delay{};
    /// For a fixture's own kind: the only points that it counts.
    std::vector<std::string> own_points;
    /// For a fixture's own kind: it is shown by `refuse`, as a status is, and not by `handle`.
    bool refuses = false;
};

std::string_view name_of(Effect effect);

/// `written` has passed the schema. Refuses settings that make no sense together. The kinds are as in Plan.
Fault parse_fault(const json::object& written, std::size_t index, const json::object& own_kinds,
                  const std::set<std::string>& refusing_kinds);

} // namespace crashlab

#pragma once

#include <chrono>
#include <crashlab/json.hpp>
#include <crashlab/owner.hpp>

// What marks a container or an image as ours. Labels pass to whatever is made from an image, so none is enough alone.
namespace crashlab::docker::labels {

/// On a container: its own name.
inline constexpr const char* name = "crashlab.name";
/// On an image: its own tag in `layer_repository`.
inline constexpr const char* layer = "crashlab.layer";
inline constexpr std::string_view layer_repository = "localhost/crashlab-box";
/// On an image that `prepare` built.
inline constexpr const char* prepared = "crashlab.prepared";
/// On a layer: one of the three below. The last two are made from the first, and the last is of no use to a later run.
inline constexpr const char* role = "crashlab.role";
inline constexpr std::string_view runtime_role = "runtime";
inline constexpr std::string_view files_role = "files";
inline constexpr std::string_view per_run_role = "per-run";
/// The run that made it.
inline constexpr const char* owner = "crashlab.owner";
/// Seconds since 1970 after which an owner that cannot be seen counts as dead.
inline constexpr const char* expires = "crashlab.expires";

inline std::int64_t now() {
    return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

/// The labels of a new container, with a new name, that lives at most this long.
inline json::object for_container(std::chrono::milliseconds life) {
    const auto with_margin = std::chrono::ceil<std::chrono::seconds>(life + std::chrono::minutes(10));
    return {{name, "crashlab-" + random_hex(32)},
            {owner, this_owner()},
            {expires, std::to_string(now() + with_margin.count())}};
}

} // namespace crashlab::docker::labels

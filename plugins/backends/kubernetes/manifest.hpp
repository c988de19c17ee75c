#pragma once

#include "cargo.hpp"

#include <chrono>

namespace crashlab::kubernetes {

/// The container that takes the cargo on its standard input, and the one that the channel leads to.
inline constexpr const char* unpacker_name = "unpack";
inline constexpr const char* box_name = "box";
/// Starts the name of each writable place's volume.
inline constexpr std::string_view writable_volume = "writable-";

struct PodSettings {
    json::object labels;
    std::string image;
    std::chrono::seconds deadline;
};

/// `limits` are the specification's, and `cpu_request` is in millicores.
json::object box_manifest(const PodSettings& settings, const json::object& limits, std::int64_t cpu_request,
                          const Cargo& cargo);
/// For the check of NetworkPolicies. Its one container is the unpacker.
json::object probe_manifest(const PodSettings& settings);

/// Refuses a pod that admission has opened up. Gives the names of the variables that it added.
std::vector<std::string> check_admitted(const json::object& manifest, const json::object& admitted);

} // namespace crashlab::kubernetes

#pragma once

#include <crashlab/json.hpp>

namespace crashlab::docker {

/// What differs between one box's container and the next.
struct ContainerPlan {
    std::string image;
    json::object labels;
    std::int64_t memory = 0;
    std::int64_t workspace = 0;
    std::int64_t processes = 0;
    /// Microseconds in each `cpu_period`, or 0 for no quota.
    std::int64_t cpu_quota = 0;
};

inline constexpr std::int64_t cpu_period = 100'000;

/// For /containers/create.
json::object docker_settings(const ContainerPlan& plan);
/// For /libpod/containers/create. Through Docker's call, Podman adds writable places and the host's /etc/hosts.
json::object podman_settings(const ContainerPlan& plan);

/// Takes the engine's account of a container that has yet to start. Its own defaults may have added to our settings.
std::vector<std::string> find_weaknesses(const json::object& container, const ContainerPlan& plan);

} // namespace crashlab::docker

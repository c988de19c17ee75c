#pragma once

#include "pod.hpp"
#include "runs.hpp"

namespace crashlab::kubernetes {

/// Refuses a cluster in which the run's NetworkPolicy does not stop one pod of ours from reaching another.
void prove_fence(Cluster& cluster, const Run& run, const std::string& image, int interrupt);

/// Refuses a pod whose run has lost its policy, or to which another policy allows egress.
void require_fence(const Api& api, const Run& run, const json::object& pod);

} // namespace crashlab::kubernetes

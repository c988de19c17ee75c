#pragma once

#include "api.hpp"

#include <thread>

namespace crashlab::kubernetes {

/// A run's presence in the namespace: its labels, and the NetworkPolicy that denies its pods all traffic. That policy
/// comes before any pod and goes after the last, and the lab keeps renewing it to show that it lives.
class Run {
  public:
    explicit Run(const Api& api);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

    [[nodiscard]] const json::object& labels() const { return labels_; }
    [[nodiscard]] std::string label_selector() const;
    [[nodiscard]] const std::string& policy_name() const { return name_; }
    /// Makes another policy, which goes with the run at the latest. Gives its name.
    std::string add_policy(const std::string& purpose, json::object spec) const;

  private:
    void keep_renewing(const std::stop_token& stop) const;

    const Api& api_;
    std::string name_;
    json::object labels_;
    std::jthread renewer_;
};

/// Removes what dead runs have left in the namespace. Gives what a backend's `reclaim` does.
json::object reclaim_dead_runs(const Api& api);

} // namespace crashlab::kubernetes

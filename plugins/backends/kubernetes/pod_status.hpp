#pragma once

#include "manifest.hpp"

#include <crashlab/text.hpp>

// Reading a Pod object.
namespace crashlab::kubernetes {

/// The details of a container that is `waiting`, `running` or `terminated`. Empty if it is in another state.
inline json::object container_state(const json::object& pod, std::string_view container, std::string_view state) {
    for (const auto* list : {"initContainerStatuses", "containerStatuses"}) {
        for (const auto& status : array_at(object_at(pod, "status"), list)) {
            if (text_at(status.as_object(), "name") == container) {
                return object_at(object_at(status.as_object(), "state"), state);
            }
        }
    }
    return {};
}

inline json::object condition(const json::object& pod, std::string_view type) {
    for (const auto& item : array_at(object_at(pod, "status"), "conditions")) {
        if (text_at(item.as_object(), "type") == type) {
            return item.as_object();
        }
    }
    return {};
}

/// Of a status, a condition or a state.
inline std::string reason_and_message(const json::object& holder) {
    auto message = text_at(holder, "message");
    message.resize(message.find_last_not_of(" \n") + 1);
    return text_at(holder, "reason") + (message.empty() ? "" : ": " + message);
}

/// What the cluster has done to end the pod, other than to delete it. Empty if nothing.
inline std::string disruption(const json::object& pod) {
    const auto own = reason_and_message(object_at(pod, "status"));
    return own.empty() ? reason_and_message(condition(pod, "DisruptionTarget")) : own;
}

inline bool has_ended(const json::object& pod) {
    const auto phase = text_at(object_at(pod, "status"), "phase");
    return phase == "Succeeded" || phase == "Failed";
}

inline bool is_being_deleted(const json::object& pod) {
    return object_at(pod, "metadata").contains("deletionTimestamp");
}

/// A node that runs short also evicts pods, in other words than these, and that is not the trial's doing.
inline bool evicted_for_workspace(const json::object& pod) {
    const auto& status = object_at(pod, "status");
    return text_at(status, "reason") == "Evicted" &&
           text_at(status, "message").starts_with("Usage of EmptyDir volume \"" + std::string(writable_volume));
}

} // namespace crashlab::kubernetes

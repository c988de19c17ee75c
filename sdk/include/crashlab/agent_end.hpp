#pragma once

#include <crashlab/evidence.hpp>

// For assertions that say how the agent ended.
namespace crashlab {

/// True if a driver sent the work. Its end then stands for the agent's, which is stopped when it exits.
inline bool is_driven(const json::object& agent) {
    return agent.contains("driver");
}

/// The `code` or `signal` that counts, from the `agent` fact.
inline const json::object& deciding_end(const json::object& agent) {
    return is_driven(agent) ? object_at(agent, "driver") : agent;
}

/// Puts that in words. Empty when it was not seen.
inline std::string describe_end(const json::object& agent) {
    const auto& end = deciding_end(agent);
    const std::string who = is_driven(agent) ? "the driver" : "the agent";
    if (flag_at(end, "stopped")) {
        return who + " was stopped";
    }
    if (find_member(end, "signal") != nullptr) {
        return who + " was killed by signal " + std::to_string(integer_at(end, "signal"));
    }
    if (find_member(end, "code") != nullptr) {
        return who + " exited with code " + std::to_string(integer_at(end, "code"));
    }
    return is_driven(agent) ? "the driver never started" : "";
}

/// Cites the last event of a type, if there is one.
inline json::array cite_last(const Evidence& evidence, std::string_view type) {
    json::array cited;
    evidence.for_each(type, [&](const json::object& event) {
        cited.clear();
        cited.push_back(event.at("seq"));
    });
    return cited;
}

} // namespace crashlab

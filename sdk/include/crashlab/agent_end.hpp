#pragma once

#include <crashlab/evidence.hpp>

// For assertions that say how the agent ended.
namespace crashlab {

/// Puts the `agent` fact's `code` or `signal` in words. Empty when it has neither.
inline std::string describe_end(const json::object& agent) {
    if (find_member(agent, "signal") != nullptr) {
        return "the agent was killed by signal " + std::to_string(integer_at(agent, "signal"));
    }
    if (find_member(agent, "code") != nullptr) {
        return "the agent exited with code " + std::to_string(integer_at(agent, "code"));
    }
    return {};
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

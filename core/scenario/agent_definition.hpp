#pragma once

#include "core/base/defaults.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/loader.hpp"

namespace crashlab {

/// Gives `{agent, agent_directory, descriptor, sha256}` for an agent.json.
inline json::object read_agent_definition(std::string_view path) {
    const auto format = load_scenario_format(defaults::format);
    return ask_for("agent definition", *format.entry, format->read_agent, bytes(path));
}

} // namespace crashlab

#pragma once

#include <crashlab/json.hpp>

namespace crashlab::iops {

inline constexpr std::string_view agent_runtime = "python>=3.11";

struct Agent {
    enum class Kind : std::uint8_t { reference, python_tools, command };

    Kind kind = Kind::reference;
    /// What `describe-agent` prints.
    json::object descriptor;
    /// The scenario's [agent] table.
    json::object table;
    /// These two are empty for the reference agent.
    std::string directory;
    std::string bundle_sha256;
};

Agent reference_agent(std::string_view variant);

/// Reads an agent.json and the files that it lists.
Agent load_agent(const std::string& path);

} // namespace crashlab::iops

#pragma once

#include "core/gateway/stream.hpp"
#include "core/trial/scene.hpp"

namespace crashlab {

/// The agent's connections that a service has yet to close.
struct Backlog {
    int open = 0;
    /// Those among them on which the agent spoke last.
    int unanswered = 0;
};

struct RelayRoute {
    Upstream server;
    /// Names the points. Empty when the server is the agent, which has none.
    std::string fixture;
    /// The box that the client is in. Empty for the agent's.
    std::string from;
    /// Counts the connection, if set.
    Backlog* backlog = nullptr;
};

/// Joins an accepted stream to a server in another box. Every fault on plain TCP is carried out here.
void relay(Scene& scene, Channel& channel, std::uint32_t id, RelayRoute route);

} // namespace crashlab

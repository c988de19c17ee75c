#pragma once

#include <string>
#include <vector>

namespace crashlab::docker {

/// Where an engine listens.
struct Endpoint {
    /// Such as "unix:///run/docker.sock" or "ssh://build-host".
    std::string address;
    /// The command-line client, which reaches any address that is not a socket on this machine.
    std::string client;

    [[nodiscard]] bool remote() const;
    [[nodiscard]] std::string socket_path() const;
};

/// Looks where the client of that name, "docker" or "podman", would.
Endpoint find_endpoint(const std::string& client);

} // namespace crashlab::docker

#pragma once

#include "multiplexer.hpp"

#include <crashlab/child_process.hpp>
#include <crashlab/json.hpp>
#include <thread>

namespace crashlab::ssh {

/// How to reach one host.
struct Destination {
    std::string host;
    /// An absolute path, or empty for the user's usual configuration.
    std::string configuration;
};

/// Reads the options `host` and `ssh-config`. Throws if one is unusable.
std::vector<Destination> destinations_in(const json::object& options);

/// One `ssh` process, with `crashlab-remote` at its far end.
class Connection {
  public:
    /// Sends the program at `remote_program`, unless the host has it, and starts it.
    Connection(const Destination& destination, const std::string& remote_program);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection() { streams_->stop(); }

    [[nodiscard]] std::int64_t cores() const { return cores_; }
    [[nodiscard]] Multiplexer& streams() { return *streams_; }
    /// Why it ended, if it has, with what `ssh` last said.
    [[nodiscard]] std::optional<std::string> ending() const;

  private:
    void greet(int socket, const std::string& host, const std::string& mark, std::string_view program);
    [[nodiscard]] std::string complaint() const;

    Descriptor errors_;
    std::optional<ChildProcess> ssh_;
    std::int64_t cores_ = 1;
    std::optional<Multiplexer> streams_;
    std::jthread carrier_;
};

} // namespace crashlab::ssh

#pragma once

#include "connection.hpp"

// A lease is a `crashlab-lease` process that holds a connection, and listens on a socket that only its user can
// reach. A client's first message is one of:
//
//   {do: "carry", label}  The socket becomes a stream of the connection.
//   {do: "describe"}      Answered by {id, host, cores, pid, started_at, ends_in_ms, ...}.
//   {do: "stop"}          The socket is closed once the lease has ended.
namespace crashlab::ssh {

/// The same for the same host, configuration, machine and build of the lab.
std::string lease_id(const Destination& destination, const std::string& remote_program);

/// Where the user's leases listen.
class LeaseDirectory {
  public:
    enum class IfMissing { ignore, make };

    /// One that is not the user's own, or is open to others, is taken to hold nothing.
    explicit LeaseDirectory(IfMissing if_missing = IfMissing::ignore);

    /// Sends a request, and gives the socket. Gives none if the lease is not live.
    [[nodiscard]] Descriptor call(const std::string& id, const json::object& request) const;
    [[nodiscard]] std::optional<json::object> describe(const std::string& id) const;
    /// Includes those of leases that were killed.
    [[nodiscard]] std::vector<std::string> ids() const;
    /// Removes the sockets of leases that were killed, and gives their ids.
    std::vector<std::string> sweep() const; // NOLINT(*-use-nodiscard)

    /// Gives none if the lease is live already.
    [[nodiscard]] Descriptor listen(const std::string& id) const;
    void remove(const std::string& id) const;

  private:
    [[nodiscard]] std::string path_of(const std::string& id) const;
    [[nodiscard]] Descriptor dial(const std::string& id) const;
    [[nodiscard]] Descriptor lock() const;

    Descriptor directory_;
};

} // namespace crashlab::ssh

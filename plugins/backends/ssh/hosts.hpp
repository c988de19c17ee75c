#pragma once

#include "lease_directory.hpp"

#include <atomic>
#include <condition_variable>
#include <memory>

namespace crashlab::ssh {

/// One way to a host's `crashlab-remote`: through the user's lease if there is one, or else a connection of the run's.
class Route {
  public:
    Route(const Destination& destination, const std::string& remote_program);

    /// Gives a new stream. If the route is gone, the stream has ended.
    Descriptor dial(const std::string& label = {});
    [[nodiscard]] bool gone() const;
    /// Call it when a stream has ended early. Gives a message that says why.
    std::string note_loss();

    [[nodiscard]] const std::string& host() const { return host_; }
    [[nodiscard]] std::int64_t cores() const { return cores_; }
    /// Empty if there is none.
    [[nodiscard]] const std::string& lease() const { return lease_; }

  private:
    std::string host_;
    std::string lease_;
    std::int64_t cores_ = 1;
    LeaseDirectory leases_;
    std::atomic<bool> lease_gone_ = false;
    std::optional<Connection> connection_;
};

/// The hosts of a run, and how many boxes each has.
class Hosts {
  public:
    /// A place for one box, which counts towards its host's load for as long as a copy of this is kept.
    using Place = std::shared_ptr<Route>;

    /// Throws unless every host can be reached.
    Hosts(const std::vector<Destination>& destinations, std::string remote_program);

    /// On the host with the fewest boxes for its cores. Connects again if need be, and passes over a host that is down.
    Place take_place();
    [[nodiscard]] std::vector<std::shared_ptr<Route>> routes() const;

  private:
    struct Host {
        Destination destination;
        std::shared_ptr<Route> route;
        std::int64_t boxes = 0;
        /// Why it could not be reached again, and until when it is not tried.
        std::string trouble;
        Multiplexer::Clock::time_point down_until;
        bool reconnecting = false;
    };

    Host* least_loaded();
    void reconnect(Host& host, std::unique_lock<std::mutex>& lock);

    std::string remote_program_;
    mutable std::mutex mutex_;
    std::condition_variable reconnected_;
    std::vector<Host> hosts_;
};

} // namespace crashlab::ssh

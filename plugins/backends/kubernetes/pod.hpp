#pragma once

#include "cargo.hpp"
#include "pod_watch.hpp"
#include "room.hpp"
#include "tunnel.hpp"

namespace crashlab::kubernetes {

/// From when a pod has room until its channel is open. Pulling the image may take most of it.
inline constexpr std::chrono::minutes start_patience{15};

/// What a run's pods share.
struct Cluster {
    Cluster(const Api& server, const std::string& label_selector, std::chrono::seconds room_patience)
        : api(server), watch(server, label_selector), tunnels(server), room(room_patience) {}

    const Api& api;
    PodWatch watch;
    Tunnels tunnels;
    Room room;
};

/// One pod, which is removed when this goes. Each step throws if the pod cannot go on.
class Pod {
  public:
    /// `trial` and `interrupt` are the specification's.
    Pod(Cluster& cluster, json::object manifest, const json::object& trial, int interrupt);
    Pod(const Pod&) = delete;
    Pod& operator=(const Pod&) = delete;
    ~Pod();

    /// Makes it, and waits until a node has room for it.
    void place();
    /// Sends the cargo, and opens the channel.
    void start(const Cargo& cargo, int inputs = -1);
    /// Reads from the channel, and no further than the line's end.
    std::string read_line();
    /// Asks for its removal, and leaves it to the run's end to see that through. Gives whether it was still there.
    bool dismiss();
    /// Removes a pod that has started, and gives what a backend's `close` does.
    json::object close();

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const json::object& last_seen() const { return seen_.pod; }
    [[nodiscard]] Descriptor& channel() { return channel_.socket; }
    /// The image's own.
    [[nodiscard]] json::object variables() const;
    [[nodiscard]] std::vector<std::string> stray_volumes() const { return texts_at(greeting_, "stray_volumes"); }

  private:
    void create();
    void await(const std::function<bool()>& reached);
    void require_alive();
    void require_startable(std::string_view container);
    void send(const Cargo& cargo, int inputs);
    void connect();
    bool comes_to_pass(Clock::duration patience, const std::function<bool()>& reached);
    void remove();

    Cluster& cluster_;
    json::object manifest_;
    std::string name_;
    int interrupt_;
    Room::Claim claim_;
    Sighting seen_;
    Clock::time_point start_deadline_ = Clock::time_point::max();
    Tunnel upload_;
    Clock::time_point upload_broke_ = Clock::time_point::max();
    Tunnel channel_;
    json::object greeting_;
    std::vector<std::string> added_variables_;
    bool may_exist_ = false;
    bool pulls_throttled_ = false;
};

} // namespace crashlab::kubernetes

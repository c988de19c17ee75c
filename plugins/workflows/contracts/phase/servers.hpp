#pragma once

#include <crashlab/descriptor.hpp>
#include <crashlab/json.hpp>
#include <functional>
#include <list>
#include <mutex>

namespace crashlab::phase {

/// The input's `servers`, `sockets` and `broker`, listening once this is made. It must last as long as the process.
class Servers {
  public:
    explicit Servers(const json::object& input);

    /// Waits until all that was sent so far is in the logs. Throws if anything could not be served or logged.
    void drain();

  private:
    struct Listener {
        Descriptor socket;
        std::function<void(int connection)> serve;
        /// The broker serves one client at a time, and one that never finishes is no fault of the lab's.
        bool is_broker = false;
    };

    void accept_forever(const Listener& listener);
    void serve(const Listener& listener, const Descriptor& connection);

    std::list<Listener> listeners_;
    /// Held while accepting, so that a connection is always either waiting or counted.
    std::mutex mutex_;
    int serving_ = 0;
    std::string trouble_;
};

} // namespace crashlab::phase

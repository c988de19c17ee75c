#pragma once

#include "api.hpp"

#include <memory>
#include <mutex>

namespace crashlab::kubernetes {

/// One of the API server's websocket streams, as a plain socket.
struct Tunnel {
    /// Why the far end went first, if it did. It is known by the time that the socket ends.
    class Breach {
      public:
        void note(std::string_view cause) {
            const std::scoped_lock lock(mutex_);
            cause_ = cause_.empty() ? cause : cause_;
        }
        [[nodiscard]] std::string cause() const {
            const std::scoped_lock lock(mutex_);
            return cause_;
        }

      private:
        mutable std::mutex mutex_;
        std::string cause_;
    };

    Descriptor socket;
    std::shared_ptr<Breach> breach;
};

/// Carries all of a run's tunnels on one thread. A tunnel that cannot be made is one that ends at once.
class Tunnels {
  public:
    explicit Tunnels(const Api& api);
    Tunnels(const Tunnels&) = delete;
    Tunnels& operator=(const Tunnels&) = delete;
    ~Tunnels();

    /// To a container's standard input, which closes when the socket is closed. Nothing comes back.
    Tunnel attach(const std::string& pod, const std::string& container);
    /// To a port on the pod's loopback.
    Tunnel forward(const std::string& pod, std::uint16_t port);

  private:
    struct Carrier;

    Tunnel open(std::string target, bool forwards);

    const Api& api_;
    std::unique_ptr<Carrier> carrier_;
};

} // namespace crashlab::kubernetes

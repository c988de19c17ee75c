#pragma once

#include "api.hpp"

#include <condition_variable>

namespace crashlab::kubernetes {

/// Throws if the lab has been interrupted. The descriptor is the specification's `interrupt`.
void stop_if_interrupted(int interrupt);

/// Decides how long a run's pods wait for room in the cluster.
///
/// A trial with several boxes holds some while it asks for more, so trials could fill the cluster and each wait for
/// ever. Only the oldest of those that are gathering boxes may therefore wait while it holds one. Their number is
/// halved when one has had to give up, and grows when one gets all that it needs.
class Room {
  public:
    /// One box's claim, from before its pod is made until that is removed.
    class Claim {
      public:
        /// `trial` is the specification's. May wait for a turn.
        Claim(Room& room, const json::object& trial, int interrupt);
        Claim(const Claim&) = delete;
        Claim& operator=(const Claim&) = delete;
        ~Claim();

        /// For each time that the pod is found to have no room. Throws if it should wait no more.
        void keep_waiting(const std::string& obstacle);
        void granted();

      private:
        Room& room_;
        std::string trial_;
        Clock::time_point since_;
    };

    explicit Room(std::chrono::seconds patience) : patience_(patience) {}

  private:
    struct Trial {
        std::int64_t boxes = 1;
        std::int64_t granted = 0;
        std::int64_t claims = 0;
    };

    std::chrono::seconds patience_;
    std::mutex mutex_;
    std::condition_variable turn_free_;
    std::map<std::string, Trial> trials_;
    /// The oldest first.
    std::vector<std::string> gathering_;
    std::size_t most_gathering_ = 4;
    Clock::time_point last_progress_;
    bool has_told_ = false;
};

} // namespace crashlab::kubernetes

#pragma once

#include "api.hpp"

#include <condition_variable>
#include <thread>

namespace crashlab::kubernetes {

/// A pod as it was last heard of.
struct Sighting {
    json::object pod;
    bool gone = false;
    /// Grows with each piece of news.
    std::size_t version = 0;
};

/// Follows all of a run's pods over one connection.
class PodWatch {
  public:
    PodWatch(const Api& api, std::string label_selector);

    /// From before the pod is made, so that no news is missed.
    void follow(const std::string& name);
    void forget(const std::string& name);
    /// From now on, a list that lacks the pod means that it has gone.
    void mark_made(const std::string& name);
    /// Waits a moment for news later than `version`.
    Sighting next(const std::string& name, std::size_t version);

  private:
    struct Followed {
        Sighting sighting;
        Clock::time_point made = Clock::time_point::max();
        std::condition_variable changed;
    };

    void run(const std::stop_token& stop);
    /// Gives the version to watch from.
    std::string catch_up();
    void watch(const std::string& resource_version, const std::stop_token& stop);
    void note(const json::value& pod, bool gone);

    const Api& api_;
    std::string selector_;
    std::mutex mutex_;
    std::map<std::string, Followed> pods_;
    std::jthread thread_;
};

} // namespace crashlab::kubernetes

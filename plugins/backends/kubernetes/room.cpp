#include "room.hpp"

#include <poll.h>

#include <algorithm>
#include <crashlab/host.hpp>

namespace crashlab::kubernetes {

void stop_if_interrupted(int interrupt) {
    if (pollfd signalled{interrupt, POLLIN, 0}; ::poll(&signalled, 1, 0) > 0) {
        throw failure("interrupted", "interrupted while a pod was starting");
    }
}

Room::Claim::Claim(Room& room, const json::object& trial, int interrupt) : room_(room), trial_(text_at(trial, "id")) {
    std::unique_lock lock(room.mutex_);
    if (const auto boxes = integer_at(trial, "boxes", 1); boxes > 1 && !room.trials_.contains(trial_)) {
        while (room.gathering_.size() >= room.most_gathering_) {
            stop_if_interrupted(interrupt);
            room.turn_free_.wait_for(lock, std::chrono::milliseconds(200));
        }
        room.gathering_.push_back(trial_);
        room.trials_[trial_].boxes = boxes;
    }
    ++room.trials_[trial_].claims;
    since_ = Clock::now();
}

Room::Claim::~Claim() {
    const std::scoped_lock lock(room_.mutex_);
    auto& trial = room_.trials_.at(trial_);
    if (trial.granted >= trial.boxes) {
        room_.last_progress_ = Clock::now();
    }
    if (--trial.claims == 0) {
        room_.trials_.erase(trial_);
        std::erase(room_.gathering_, trial_);
        room_.turn_free_.notify_all();
    }
}

void Room::Claim::keep_waiting(const std::string& obstacle) {
    const std::scoped_lock lock(room_.mutex_);
    if (!std::exchange(room_.has_told_, true)) {
        log(CRASHLAB_LOG_INFO, "Waiting for room in the cluster: " + obstacle);
    }
    if (room_.trials_.at(trial_).granted > 0 && !room_.gathering_.empty() && room_.gathering_.front() != trial_) {
        room_.most_gathering_ = std::max<std::size_t>(room_.most_gathering_ / 2, 1);
        throw failure("box_crowded_out", "an earlier trial needs the room");
    }
    const auto is_running = [](const auto& entry) { return entry.second.granted >= entry.second.boxes; };
    if (std::ranges::none_of(room_.trials_, is_running) &&
        Clock::now() > std::max(since_, room_.last_progress_) + room_.patience_) {
        throw failure("cluster_full",
                      "the cluster had no room for " + std::to_string(room_.patience_.count()) +
                          " seconds; lower the scenario's limits, or raise --room-timeout: " + obstacle);
    }
}

void Room::Claim::granted() {
    const std::scoped_lock lock(room_.mutex_);
    auto& trial = room_.trials_.at(trial_);
    if (++trial.granted == trial.boxes && std::erase(room_.gathering_, trial_) > 0) {
        ++room_.most_gathering_;
        room_.turn_free_.notify_all();
    }
}

} // namespace crashlab::kubernetes

#pragma once

#include <atomic>
#include <chrono>
#include <stop_token>

namespace crashlab {

/// What a trial's boxes, and the lab on their behalf, have used so far.
struct Usage {
    std::chrono::microseconds cpu{};
    /// The sum of each box's peak, in bytes.
    std::int64_t memory = 0;
    /// One of the boxes has come close to its own limit.
    bool filled_a_box = false;
};

/// Passes between a trial and whoever may run more trials than there are cores.
struct Crowding {
    /// Ends the trial as an interrupt would.
    std::stop_source withdrawal;
    /// The most tasks per core that were ready to run while the trial was overlapped; 0 if it never was.
    std::atomic<double> contention = 0;
    /// How long the lab's CPU quota held it back meanwhile.
    std::atomic<std::chrono::microseconds> throttled{};

    // Written by the trial.
    Usage usage;
    /// It ran out of time, and might not have with a core to itself.
    bool doubtful_timeout = false;
};

} // namespace crashlab

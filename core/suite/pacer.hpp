#pragma once

#include "core/evidence/ledger.hpp"
#include "core/scenario/plan.hpp"
#include "core/suite/gauges.hpp"
#include "core/trial/crowding.hpp"

namespace crashlab {

/// What the trials of one scenario have been seen to need.
struct Appetite {
    explicit Appetite(const Plan& plan);

    std::size_t boxes;
    /// In bytes, over all the boxes of a trial: their limits, and the most that one has used, or 0 if none has ended.
    std::int64_t memory_limit;
    std::int64_t memory_seen = 0;
    /// In seconds, over recent trials: how long they took, and for how much of that they may have wanted a CPU.
    double elapsed = 0;
    double demand = 0;
    std::size_t most_open;
};

/// Who may run beside a trial.
enum class Company { any, one_per_core, none };

/// One running trial, as the pacer sees it.
struct Berth {
    Berth(Appetite& needs, Company wanted) : appetite(needs), company(wanted) {}

    /// For the trial's own thread, once it has ended. Says how to run it again, if its neighbours may be to blame
    /// for how it went.
    [[nodiscard]] std::optional<Company> doubt(const Ledger& ledger) const;

    Appetite& appetite;
    Company company;
    Crowding crowding;
    std::chrono::steady_clock::time_point began;
    std::int64_t oom_kills_before = 0;
    /// The most tasks per core that were ready to run during the trial.
    double contention = 1;
    std::atomic<bool> had_company = false;
    std::atomic<bool> memory_ran_low = false;
};

/// Decides how many trials run at once, when the user has not: see "Pacing" in docs/runs.md. For one thread.
class Pacer {
  public:
    using Clock = std::chrono::steady_clock;

    Pacer();

    /// Reads the gauges if that is due, and withdraws trials if memory is low. Gives when it is next due.
    Clock::time_point tick();
    /// False if no trial could start now, whatever it needed.
    [[nodiscard]] bool has_room() const;
    /// Takes the trial on, if it may start now. It must stay where it is until it is released.
    bool admit(Berth& berth);
    /// `wasted` says that it is to be run again.
    void release(Berth& berth, bool wasted);

  private:
    [[nodiscard]] bool may_overlap(const Berth& berth) const;
    [[nodiscard]] bool has_memory_for(const Berth& berth, bool assume_worst) const;
    [[nodiscard]] bool memory_is_low() const;
    void tell_berths(std::chrono::microseconds throttled);
    void withdraw_newest();

    Gauges gauges_;
    std::size_t cores_ = gauges_.cores();
    Gauges::Reading reading_ = gauges_.read();
    Clock::time_point read_at_ = Clock::now();
    std::int64_t most_memory_ = reading_.memory;
    /// Cores that have lately had nothing to do.
    double spare_cores_ = 0;
    /// How many more trials may start before the next tick, beyond one per core.
    std::size_t starts_left_ = 0;
    /// Halves when overlap wastes a trial, and grows by one when it does not.
    std::size_t ceiling_;
    /// Oldest first.
    std::vector<Berth*> berths_;
};

} // namespace crashlab

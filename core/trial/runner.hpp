#pragma once

#include <mutex>

#include "core/evidence/ledger.hpp"
#include "core/trial/play.hpp"

namespace crashlab {

struct TrialOptions {
    Backend& backend;
    bool skip = false;
};

/// Runs the trials of one scenario, from any number of threads.
class Runner {
  public:
    Runner(const Plan& plan, TrialOptions options) : plan_(plan), options_(options) {}

    /// Gives a judged ledger, whatever goes wrong. `plan` is the runner's own, or that with other faults.
    Ledger run(const Plan& plan, Crowding* crowding = nullptr, Direction direction = {},
               const Template* origin = nullptr);
    /// Covers the files of all its boxes. Empty if they cannot be got ready, which a trial then reports.
    std::string inputs_sha256();
    const Cast& cast();
    [[nodiscard]] Backend& backend() const { return options_.backend; }

  private:
    /// Gives nothing if the trial is to be run again, and then adds to `reruns` any cause that counts against it.
    std::optional<Ledger> attempt(const Plan& plan, Crowding* crowding, Direction direction, const Template* origin,
                                  json::array& reruns);

    const Plan& plan_;
    TrialOptions options_;
    std::mutex mutex_;
    std::unique_ptr<Cast> cast_;
};

} // namespace crashlab

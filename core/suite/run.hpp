#pragma once

#include "core/scenario/scenario.hpp"
#include "core/suite/journal.hpp"
#include "core/suite/pacer.hpp"
#include "core/suite/warm_starts.hpp"

namespace crashlab {

/// A scenario whose trials are under way. The snapshot of its files goes with the last of them.
struct Subject {
    Subject(const Scenario& tested, const TrialOptions& options)
        : scenario(tested), runner(tested.plan, options), appetite(tested.plan) {}

    const Scenario& scenario;
    Runner runner;
    Appetite appetite;
};

struct Job {
    std::shared_ptr<Subject> subject;
    /// `{purpose, faults?, calls?, tag?, remaining?}`, as docs/plugins.md has it.
    json::object request;
};

/// Where a batch's trials come from, and where their digests go. Both are called on the batch's own thread.
struct BatchSource {
    std::function<std::optional<Job>()> next;
    /// Gives `{keep?, known?, drop?}`. The evidence of a trial whose purpose is `test` is always kept.
    std::function<json::object(const Job&, const json::object& digest)> finished;
};

/// Runs trials side by side, and keeps their digests and evidence in one directory.
class Run {
  public:
    /// Told of each finished trial, and of how many more its source expects.
    using Observer = std::function<void(const json::object& digest, std::size_t remaining)>;

    /// With 0 jobs, a pacer chooses how many.
    Run(const OutputDirectory& directory, std::size_t jobs, Observer observer);

    /// False if it was interrupted before the source ran out.
    bool run_batch(const BatchSource& source);

    [[nodiscard]] const fs::path& path() const { return directory_.path(); }

  private:
    struct Flight;
    class Batch;

    void identify(Flight& flight);
    void fly(Flight& flight) noexcept;
    void store(Flight& flight) const;
    void land(Flight& flight, const BatchSource& source);

    const OutputDirectory& directory_;
    Journal journal_;
    std::size_t jobs_;
    std::optional<Pacer> pacer_;
    Observer observer_;
    WarmStarts warm_starts_;
    /// The evidence that a workflow may yet drop, by trial.
    std::map<std::int64_t, fs::path> droppable_;
};

} // namespace crashlab

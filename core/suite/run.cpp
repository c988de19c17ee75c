#include "core/suite/run.hpp"

#include <condition_variable>
#include <crashlab/text.hpp>
#include <list>
#include <thread>

#include "core/base/interrupt.hpp"
#include "core/evidence/judge.hpp"
#include "core/suite/digest.hpp"
#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

/// Lets trials tell the batch's thread that they have finished.
class Arrivals {
  public:
    void add(const void* flight) {
        const std::scoped_lock lock(mutex_);
        arrived_.push_back(flight);
        signal_.notify_one();
    }

    std::vector<const void*> wait(Pacer::Clock::time_point deadline) {
        std::unique_lock lock(mutex_);
        signal_.wait_until(lock, deadline, [this] { return !arrived_.empty(); });
        return std::exchange(arrived_, {});
    }

  private:
    std::mutex mutex_;
    std::condition_variable signal_;
    std::vector<const void*> arrived_;
};

bool was_interrupted(const json::object& digest) {
    return text_at(object_at(digest, "reason"), "code") == "interrupted";
}

void overrule(json::object& digest, const json::object& judgement) {
    for (const auto& member : judgement) {
        digest[member.key()] = member.value();
    }
    digest.insert({{"unfired", json::array()}, {"timeline", json::array()}});
}

} // namespace

/// One trial, from its launch until its digest is in the journal.
struct Run::Flight {
    explicit Flight(Job given) : job(std::move(given)) {}

    Job job;
    json::object digest;
    /// Empty for a trial that an earlier command ran.
    std::optional<Ledger> ledger;
    bool recalled = false;
    /// Only if it is paced.
    std::optional<Berth> berth;
    /// Set if what came of it is not to be recorded: how to run it again.
    std::optional<Company> again;
    std::jthread thread;
};

/// Takes jobs from one source through waiting, running and landing.
class Run::Batch {
  public:
    Batch(Run& run, const BatchSource& source) : run_(run), source_(source), pacer_(run.pacer_) {}
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;

    /// Trials are still running here only if an exception is passing.
    ~Batch() {
        for (auto& flight : running_) {
            if (flight.berth) {
                flight.berth->crowding.withdrawal.request_stop();
                flight.thread = {};
                pacer_->release(*flight.berth, false);
            }
        }
    }

    void run() {
        while (true) {
            const auto next_tick = pacer_ ? pacer_->tick() : Pacer::Clock::time_point::max();
            while (!interrupted() && start_next()) {
            }
            if (running_.empty()) {
                return;
            }
            for (const auto* arrived : arrivals_.wait(next_tick)) {
                finish(std::ranges::find(running_, arrived, [](const Flight& one) -> const void* { return &one; }));
            }
        }
    }

  private:
    using Flights = std::list<Flight>;

    /// False if there is no job, or no room for it.
    bool start_next() {
        if (pacer_ ? !pacer_->has_room() : running_.size() >= run_.jobs_) {
            return false;
        }
        if (waiting_.empty()) {
            return take_job();
        }
        auto& flight = waiting_.front();
        if (pacer_ && !pacer_->admit(*flight.berth)) {
            return false;
        }
        running_.splice(running_.end(), waiting_, waiting_.begin());
        flight.thread = std::jthread([this, &flight] {
            run_.fly(flight);
            arrivals_.add(&flight);
        });
        return true;
    }

    bool take_job() {
        auto job = source_.next();
        if (!job) {
            return false;
        }
        auto& flight = waiting_.emplace_back(std::move(*job));
        run_.identify(flight);
        if (flight.recalled) {
            run_.land(flight, source_);
            waiting_.pop_back();
        } else if (pacer_) {
            const bool confirms = flight.job.request.at("purpose") == "confirm";
            flight.berth.emplace(flight.job.subject->appetite, confirms ? Company::one_per_core : Company::any);
        }
        return true;
    }

    void finish(Flights::iterator flight) {
        Flights finished;
        finished.splice(finished.end(), running_, flight);
        if (pacer_) {
            pacer_->release(*flight->berth, flight->again.has_value());
        }
        if (const auto company = std::exchange(flight->again, std::nullopt)) {
            log_line(CRASHLAB_LOG_DEBUG, "trial " + json::serialize(flight->digest.at("trial")) +
                                             " was short of CPU or memory, and will be run again");
            flight->berth.emplace(flight->job.subject->appetite, *company);
            waiting_.splice(waiting_.end(), finished);
        } else {
            run_.land(*flight, source_);
        }
    }

    Run& run_;
    const BatchSource& source_;
    std::optional<Pacer>& pacer_;
    Arrivals arrivals_;
    Flights waiting_;
    Flights running_;
};

Run::Run(const OutputDirectory& directory, std::size_t jobs, Observer observer)
    : directory_(directory), journal_(directory), jobs_(jobs), observer_(std::move(observer)) {
    fs::create_directory(path() / "trials", path());
    if (jobs == 0) {
        pacer_.emplace();
    }
}

bool Run::run_batch(const BatchSource& source) {
    Batch(*this, source).run();
    return !interrupted();
}

void Run::identify(Flight& flight) {
    const auto& request = flight.job.request;
    const auto& plan = flight.job.subject->scenario.plan;
    const auto name = text_at(plan.record, "source");
    const auto inputs = flight.job.subject->runner.inputs_sha256();
    journal_.check_unchanged(name, inputs);
    const json::array identity{name, request.at("purpose"), array_at(request, "faults"), flag_at(request, "calls")};
    const auto key = Sha256().add(json::serialize(identity)).hex().substr(0, 24);
    if (auto earlier = journal_.recall(key)) {
        flight.digest = std::move(*earlier);
        flight.recalled = true;
        return;
    }
    flight.digest = {{"trial", journal_.next_number()},
                     {"key", key},
                     {"scenario", name},
                     {"scenario_id", plan.id},
                     {"inputs_sha256", inputs},
                     {"purpose", request.at("purpose")},
                     {"faults", array_at(request, "faults")}};
}

void Run::fly(Flight& flight) noexcept {
    const auto began = std::chrono::steady_clock::now();
    const auto& request = flight.job.request;
    const auto& faults = array_at(request, "faults");
    const auto purpose = text_at(request, "purpose");
    auto& subject = *flight.job.subject;
    auto* crowding = flight.berth ? &flight.berth->crowding : nullptr;
    try {
        if (purpose == "test") {
            flight.ledger = warm_starts_.run(subject.runner, subject.scenario.plan, crowding, purpose);
        } else {
            auto plan = with_faults(subject.scenario, faults);
            // A finding is confirmed just as `test` would run it.
            if (purpose != "confirm") {
                plan.traps.disk.insert("disk *");
            }
            flight.ledger = warm_starts_.run(subject.runner, plan, crowding, purpose);
        }
        flight.again = flight.berth ? flight.berth->doubt(*flight.ledger) : std::nullopt;
        if (flight.again) {
            flight.ledger.reset();
            return;
        }
        if (flight.ledger->fact("agent").contains("preloaded")) {
            flight.digest["warm"] = true;
        }
        for (auto& member :
             digest_of(*flight.ledger, faults.size(), flag_at(request, "calls"), subject.scenario.plan.blind_points)) {
            flight.digest[member.key()] = std::move(member.value());
        }
    } catch (const std::exception& error) {
        overrule(flight.digest, bare_judgement("error", "harness_internal_error", error.what()));
    }
    flight.digest["ms"] = (std::chrono::steady_clock::now() - began) / std::chrono::milliseconds(1);
    if (purpose == "test" && !was_interrupted(flight.digest)) {
        store(flight);
    }
}

void Run::store(Flight& flight) const {
    if (!flight.ledger) {
        return;
    }
    auto id = text_at(flight.digest, "scenario_id").substr(0, 100);
    std::erase_if(id, [](unsigned char letter) { return letter <= ' ' || letter > '~' || letter == '/'; });
    const auto place = "trials/" + std::to_string(integer_at(flight.digest, "trial")) + "-" + id;
    try {
        store_trial(*flight.ledger, OutputDirectory(path() / place));
        flight.digest["evidence"] = place;
        flight.digest["ledger_sha256"] = flight.ledger->fact("ledger").at("sha256");
    } catch (const std::exception& error) {
        overrule(flight.digest, unstored_judgement(error));
    }
    flight.ledger.reset();
}

void Run::land(Flight& flight, const BatchSource& source) {
    auto& digest = flight.digest;
    if (was_interrupted(digest)) {
        return;
    }
    if (const auto* tag = flight.job.request.if_contains("tag")) {
        digest["tag"] = *tag;
    }
    const auto instructions = source.finished(flight.job, digest);
    digest.erase("tag");
    if (flag_at(instructions, "known")) {
        digest["known"] = true;
    }
    if (flag_at(instructions, "keep")) {
        const bool sound = digest.at("verdict") != "error";
        store(flight);
        if (sound && digest.at("verdict") == "error") {
            throw failure("local_io_error", text_at(object_at(digest, "reason"), "message"));
        }
        if (digest.contains("evidence") && !flight.recalled) {
            droppable_[integer_at(digest, "trial")] = path() / text_at(digest, "evidence");
        }
    }
    if (!flight.recalled) {
        journal_.append(digest);
    }
    for (const auto& trial : array_at(instructions, "drop")) {
        if (const auto dropped = droppable_.extract(trial.to_number<std::int64_t>())) {
            fs::remove_all(dropped.mapped());
        }
    }
    observer_(digest, static_cast<std::size_t>(integer_at(flight.job.request, "remaining")));
}

} // namespace crashlab

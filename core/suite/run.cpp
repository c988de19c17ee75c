#include "core/suite/run.hpp"

#include <condition_variable>
#include <crashlab/text.hpp>
#include <list>
#include <thread>

#include "core/base/interrupt.hpp"
#include "core/base/sha256.hpp"
#include "core/evidence/judge.hpp"
#include "core/suite/digest.hpp"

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

    std::vector<const void*> wait() {
        std::unique_lock lock(mutex_);
        signal_.wait(lock, [this] { return !arrived_.empty(); });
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
    Job job;
    json::object digest;
    /// Empty for a trial that an earlier command ran.
    std::optional<Ledger> ledger;
    bool recalled = false;
    std::jthread thread;
};

Run::Run(const OutputDirectory& directory, std::size_t jobs, Observer observer)
    : directory_(directory), journal_(directory), pacer_(jobs), observer_(std::move(observer)) {
    fs::create_directory(path() / "trials", path());
}

bool Run::run_batch(const BatchSource& source) {
    Arrivals arrivals;
    std::list<Flight> flights;
    while (true) {
        while (!interrupted() && pacer_.admits(flights.size())) {
            auto job = source.next();
            if (!job) {
                break;
            }
            auto& flight = flights.emplace_back(Flight{std::move(*job)});
            launch(flight);
            if (flight.recalled) {
                land(flight, source);
                flights.pop_back();
            } else {
                flight.thread = std::jthread([this, &flight, &arrivals] {
                    fly(flight);
                    arrivals.add(&flight);
                });
            }
        }
        if (flights.empty()) {
            return !interrupted();
        }
        for (const auto* arrived : arrivals.wait()) {
            const auto flight =
                std::ranges::find(flights, arrived, [](const Flight& one) -> const void* { return &one; });
            land(*flight, source);
            flights.erase(flight);
        }
    }
}

void Run::launch(Flight& flight) {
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
    try {
        if (purpose == "test") {
            flight.ledger = subject.runner.run(subject.scenario.plan);
        } else {
            auto plan = with_faults(subject.scenario, faults);
            // A finding is confirmed just as `test` would run it.
            if (purpose != "confirm") {
                plan.traps.disk.insert("disk *");
            }
            flight.ledger = subject.runner.run(plan);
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

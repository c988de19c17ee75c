#include <atomic>
#include <crashlab/json_text.hpp>
#include <thread>

#include "core/base/interrupt.hpp"
#include "core/cli/printing.hpp"
#include "core/evidence/judge.hpp"
#include "core/evidence/store.hpp"
#include "core/scenario/selection.hpp"
#include "core/trial/runner.hpp"

namespace crashlab {
namespace {

constexpr int interrupted_exit_code = 130;

struct Outcome {
    json::object summary;
    json::object judgement;
};

Outcome failed_to_store(const Plan& plan, const std::exception& error) {
    const json::object judgement{
        {"verdict", "error"},
        {"assertions", json::array()},
        {"reason", json::object{{"code", "local_io_error"},
                                {"message", std::string("the evidence could not be stored: ") + error.what()}}}};
    auto summary = judgement;
    summary["scenario_id"] = plan.id;
    return {summary, judgement};
}

/// Without its evidence a trial is an error, whatever it found.
Outcome run_and_store(Runner& runner, const Plan& plan, const std::function<OutputDirectory()>& make_directory) {
    try {
        const auto directory = make_directory();
        auto ledger = runner.run();
        Outcome outcome{store_trial(ledger, directory), ledger.fact("judgement")};
        outcome.summary["output"] = directory.path().string();
        outcome.summary["details"] = outcome.judgement["assertions"];
        if (const auto* reason = outcome.judgement.if_contains("reason")) {
            outcome.summary["reason"] = *reason;
        }
        return outcome;
    } catch (const std::exception& error) {
        return failed_to_store(plan, error);
    }
}

std::string test_one(const Plan& plan, const TrialOptions& options, OutputDirectory directory,
                     const Arguments& arguments) {
    const auto evidence = directory.path().string();
    Runner runner(plan, options);
    const auto outcome = run_and_store(runner, plan, [&] { return std::move(directory); });
    if (!arguments.wants_text()) {
        print_json(outcome.summary);
    } else if (plan.record.contains("origin") && !stdout_is_terminal()) {
        // Scripts written for the scenario's own tool read these lines.
        print_fields(outcome.summary);
    } else {
        print(tell_trial(text_at(plan.record, "title"), outcome.judgement, false) + "Evidence: " + printable(evidence) +
              "\n");
    }
    return text_at(outcome.judgement, "verdict");
}

/// Runs every repeat of every scenario, several at a time, each with evidence in a directory of its own.
class Suite {
  public:
    Suite(const std::vector<Plan>& plans, TrialOptions options, OutputDirectory directory, const Arguments& arguments)
        : plans_(plans), options_(options), directory_(std::move(directory)), arguments_(arguments),
          total_(plans.size() * arguments.repeat) {}

    std::string run() {
        {
            std::vector<std::jthread> workers(
                std::min(arguments_.jobs > 0 ? arguments_.jobs : available_cores(), total_));
            for (auto& worker : workers) {
                worker = std::jthread([this] { work(); });
            }
        }
        return conclude();
    }

  private:
    struct Job {
        std::size_t index;
        std::shared_ptr<Runner> runner;
    };

    /// Repeats share a runner, whose snapshot goes with the last of them.
    std::optional<Job> take_job() {
        const std::scoped_lock lock(mutex_);
        if (next_ == total_ || interrupted()) {
            return std::nullopt;
        }
        if (next_ % arguments_.repeat == 0) {
            current_ = std::make_shared<Runner>(plans_[next_ / arguments_.repeat], options_);
        }
        return Job{next_++, current_};
    }

    void work() {
        while (const auto job = take_job()) {
            const auto& plan = plans_[job->index / arguments_.repeat];
            const auto number = std::to_string(job->index + 1);
            const auto name =
                std::string(std::to_string(total_).size() - number.size(), '0') + number + "-" + plan.id.substr(0, 100);
            const auto path = directory_.path() / name;
            const auto outcome = run_and_store(*job->runner, plan, [&] { return OutputDirectory(path); });
            const auto verdict = text_at(outcome.judgement, "verdict");

            const std::scoped_lock lock(mutex_);
            ++counts_[verdict];
            results_[job->index] = {{"scenario_id", plan.id}, {"verdict", verdict}, {"output", path.string()}};
            if (arguments_.wants_text() && (verdict != "passed" || arguments_.repeat == 1)) {
                const auto story = tell_trial(text_at(plan.record, "source"), outcome.judgement, true) +
                                   (verdict == "passed" ? "" : "  evidence: " + printable(path.native()) + "\n");
                static_cast<void>(std::fputs(story.c_str(), stdout));
                static_cast<void>(std::fflush(stdout));
            }
        }
    }

    std::string conclude() {
        auto verdict = results_.size() < total_ ? "error" : overall_verdict(counts_);
        json::object summary{{"verdict", verdict},
                             {"trials", results_.size()},
                             {"counts", json::object(counts_.begin(), counts_.end())},
                             {"output", directory_.path().string()}};
        auto& results = summary["results"].emplace_array();
        for (auto& result : results_) {
            results.emplace_back(std::move(result.second));
        }
        directory_.publish("summary.json", sorted_json(summary, 2) + "\n");
        if (!arguments_.wants_text()) {
            print_json(summary);
            return verdict;
        }
        std::vector<std::string> counts;
        for (const auto& [name, count] : counts_) {
            counts.push_back(std::to_string(count) + " " + name);
        }
        print("\n" + colour_verdict(verdict) + ": " + join(counts, ", ") + " of " + std::to_string(total_) +
              " trials\nEvidence: " + printable(directory_.path().native()) + "\n");
        return verdict;
    }

    const std::vector<Plan>& plans_;
    TrialOptions options_;
    OutputDirectory directory_;
    const Arguments& arguments_;
    std::size_t total_;

    std::mutex mutex_;
    std::size_t next_ = 0;
    std::shared_ptr<Runner> current_;
    std::map<std::string, std::size_t> counts_;
    std::map<std::size_t, json::object> results_;
};

} // namespace

int run_test(const Arguments& arguments) {
    const auto plans = plan_scenarios(arguments.paths, arguments.scenario);
    const TrialOptions options{load_backend(arguments.backend), arguments.skip};
    catch_interrupts();
    auto directory = arguments.output.empty() ? OutputDirectory::fresh() : OutputDirectory(arguments.output);
    const auto verdict = plans.size() == 1 && arguments.repeat == 1
                             ? test_one(plans.front(), options, std::move(directory), arguments)
                             : Suite(plans, options, std::move(directory), arguments).run();
    return interrupted() ? interrupted_exit_code : exit_code_for(verdict);
}

} // namespace crashlab

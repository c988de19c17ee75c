#include <crashlab/labels.hpp>
#include <crashlab/text.hpp>

#include "core/base/interrupt.hpp"
#include "core/cli/printing.hpp"
#include "core/cli/run_text.hpp"
#include "core/cli/session.hpp"
#include "core/gateway/live.hpp"
#include "core/suite/tally.hpp"

namespace crashlab {
namespace {

/// The evidence lies directly in the output directory.
int test_one(const Work& work, const TrialOptions& options, const Arguments& arguments) {
    const auto& scenario = work.scenarios.front();
    const auto& plan = scenario.plan;
    const auto directory = arguments.output.empty() ? OutputDirectory::fresh() : OutputDirectory(arguments.output);
    auto ledger = Runner(plan, options).run(plan);
    auto judgement = ledger.fact("judgement");
    json::object summary;
    const auto write_reports = [&] {
        if (!arguments.junit.empty() || !arguments.html.empty()) {
            write_requested_reports(arguments, results_of_trial(ledger));
        }
    };
    bool reported = false;
    try {
        summary = store_trial(ledger, directory, [&](const std::string& name, std::string_view content) {
            if (work.key) {
                // They may lie in the directory that is signed.
                write_reports();
                work.key->sign(directory, name, content);
            }
        });
        reported = work.key.has_value();
        summary["output"] = to_utf8(directory.path().native());
        summary["details"] = judgement["assertions"];
    } catch (const std::exception& error) {
        judgement = unstored_judgement(error);
        ledger.set_fact("judgement", judgement);
        summary = {{"scenario_id", plan.id}};
    }
    summary.insert(judgement.begin(), judgement.end());
    summary["backend"] = options.backend.plugin().entry->id;
    add_live_spending(summary);
    if (!reported) {
        write_reports();
    }

    if (!arguments.wants_text()) {
        print_json(summary);
    } else if (scenario.source.translation && !stdout_is_terminal()) {
        // Scripts written for the scenario's own tool read these lines.
        print_fields(summary);
    } else {
        print(tell_trial(text_at(plan.record, "title"), judgement, false) + "Backend: " + text_at(summary, "backend") +
              "\nEvidence: " + printable(directory.path().native()) + "\n");
    }
    return exit_code_of_run(text_at(judgement, "verdict"));
}

/// Every repeat of every scenario that falls in this shard.
class Suite {
  public:
    Suite(const Work& work, const TrialOptions& options, const Arguments& arguments)
        : scenarios_(work.scenarios), options_(options), arguments_(arguments), session_("test", arguments, work),
          next_(static_cast<std::size_t>(integer_at(arguments.shard, "index", 1) - 1)),
          step_(static_cast<std::size_t>(integer_at(arguments.shard, "count", 1))) {}

    int run() {
        session_.run().run_batch(
            {[this] { return next(); },
             [this](const Job& job, const json::object& digest) { return finished(job, digest); }});
        json::array entries;
        for (const auto& [scenario, tally] : tallies_) {
            entries.emplace_back(summarize_scenario(identify(*scenario), tally.counts, tally.remarks));
            if (arguments_.repeat > 1) {
                session_.tell(tell_scenario(entries.back().as_object()));
            }
        }
        return session_.conclude(std::move(entries), next_ < total());
    }

  private:
    struct Tally {
        Counts counts;
        /// The first reason, and every label.
        json::object remarks;
    };

    [[nodiscard]] std::size_t total() const { return scenarios_.size() * arguments_.repeat; }

    std::optional<Job> next() {
        if (next_ >= total() || (arguments_.fail_fast && any_failed_)) {
            return std::nullopt;
        }
        const auto& scenario = scenarios_[next_ / arguments_.repeat];
        if (!current_ || &current_->scenario != &scenario) {
            current_ = std::make_shared<Subject>(scenario, options_);
        }
        const auto remaining = (total() - next_ - 1) / step_;
        next_ += step_;
        return Job{current_, {{"purpose", "test"}, {"remaining", remaining}}};
    }

    json::object finished(const Job& job, const json::object& digest) {
        const auto verdict = text_at(digest, "verdict");
        auto& tally = tallies_[&job.subject->scenario];
        any_failed_ = any_failed_ || verdict == "failed" || verdict == "error";
        if (const auto* reason = digest.if_contains("reason")) {
            tally.remarks.emplace("reason", *reason);
        }
        add_labels(tally.remarks, array_at(digest, "labels"));
        // Of many repeats, the first with each verdict is enough to read.
        if (++tally.counts[verdict] == 1 && (verdict != "passed" || arguments_.repeat == 1)) {
            session_.tell(tell_run_trial(digest, session_.run().path()));
        }
        return {};
    }

    const std::vector<Scenario>& scenarios_;
    const TrialOptions& options_;
    const Arguments& arguments_;
    Session session_;
    std::size_t next_;
    std::size_t step_;
    std::shared_ptr<Subject> current_;
    std::map<const Scenario*, Tally> tallies_;
    bool any_failed_ = false;
};

} // namespace

int run_test(const Arguments& arguments) {
    const auto work = load_work(arguments);
    const TrialOptions options{*arguments.backend, arguments.skip};
    catch_interrupts();
    if (work.scenarios.size() == 1 && arguments.repeat == 1 && arguments.shard.empty() && arguments.resume.empty()) {
        return test_one(work, options, arguments);
    }
    return Suite(work, options, arguments).run();
}

} // namespace crashlab

#include "core/cli/session.hpp"

#include <crashlab/json_text.hpp>

#include "core/base/defaults.hpp"
#include "core/base/interrupt.hpp"
#include "core/cli/printing.hpp"
#include "core/cli/run_text.hpp"
#include "core/evidence/judge.hpp"
#include "core/gateway/live.hpp"
#include "core/suite/tally.hpp"
#include <crashlab/file_hash.hpp>

namespace crashlab {
namespace {

json::object describe_run(const std::string& command, const Arguments& arguments,
                          const std::vector<Scenario>& scenarios) {
    // A search that was capped can be resumed without its cap.
    auto options = arguments.workflow_options;
    options.erase("max-trials");
    options.erase("save");
    // Another image is another agent.
    if (const auto& image = arguments.backend->image(); !image.empty()) {
        options["image"] = image;
    }
    Sha256 fingerprint;
    fingerprint.add(sorted_json(json::array{command, arguments.repeat, arguments.skip, options}));
    for (const auto& scenario : scenarios) {
        fingerprint.add(sorted_json(
            json::array{to_utf8(scenario.source.name), scenario.source.document, scenario.workflow_settings}));
        if (const auto* packs = scenario.plan.record.if_contains("packs")) {
            fingerprint.add(sorted_json(*packs));
        }
    }
    json::object run{
        {"format", "crashlab.run"}, {"version", 1}, {"command", command}, {"fingerprint", fingerprint.hex()}};
    if (!arguments.shard.empty()) {
        run["shard"] = arguments.shard;
    }
    return run;
}

OutputDirectory open_run(json::object run, const Arguments& arguments) {
    if (arguments.resume.empty()) {
        auto directory = arguments.output.empty() ? OutputDirectory::fresh() : OutputDirectory(arguments.output);
        directory.lock();
        run["started_at"] = timestamp();
        directory.publish(run_file, sorted_json(run, 2) + "\n");
        return directory;
    }
    auto directory = OutputDirectory::existing(arguments.resume);
    auto earlier = parse_object(read_file(directory.path() / run_file, max_scenario_bytes));
    earlier.erase("started_at");
    if (earlier != run) {
        throw Problem(CRASHLAB_INVALID, "run_not_resumable",
                      arguments.resume + " was made by another command, or its scenarios have changed since; repeat "
                                         "that command, or start a new run");
    }
    directory.lock();
    // Until it is concluded again, the run is unfinished.
    for (const auto* name : {summary_file, signature_file, manifest_file}) {
        fs::remove(directory.path() / name);
    }
    return directory;
}

/// 0 leaves it to a pacer, which may stop a trial and run it again. A live one would spend its requests twice.
std::size_t jobs_for(const Arguments& arguments) {
    const auto jobs = arguments.backend->jobs(arguments.jobs);
    return jobs == 0 && is_live() ? Gauges().cores() : jobs;
}

} // namespace

json::object identify(const Scenario& scenario) {
    const auto& record = scenario.plan.record;
    return {{"scenario", record.at("source")}, {"scenario_id", record.at("id")}, {"title", record.at("title")}};
}

void write_requested_reports(const Arguments& arguments, const Results& results) {
    if (!arguments.junit.empty()) {
        write_run_report(defaults::junit_format, arguments.junit, results.summary, results.for_each);
    }
    if (!arguments.html.empty()) {
        write_run_report(defaults::page_format, arguments.html, results.summary, results.for_each);
    }
}

int exit_code_of_run(std::string_view verdict) {
    constexpr int interrupted_exit_code = 130;
    return interrupted() ? interrupted_exit_code : exit_code_for(verdict);
}

Session::Session(const std::string& command, const Arguments& arguments, const Work& work)
    : command_(command), arguments_(arguments), work_(work),
      directory_(open_run(describe_run(command, arguments, work.scenarios), arguments)),
      run_(directory_, jobs_for(arguments),
           [this](const json::object& digest, std::size_t remaining) { progress_.advance(digest, remaining); }) {}

void Session::tell(const std::string& text) {
    if (arguments_.wants_text()) {
        progress_.clear();
        print(text);
    }
}

int Session::conclude(json::array scenarios, bool stopped_early) {
    progress_.clear();
    auto summary = summarize_run(command_, std::move(scenarios),
                                 interrupted()   ? "interrupted"
                                 : stopped_early ? "fail-fast"
                                                 : "");
    summary["output"] = to_utf8(directory_.path().native());
    summary["backend"] = arguments_.backend->plugin().entry->id;
    summary["ms"] = (std::chrono::steady_clock::now() - began_) / std::chrono::milliseconds(1);
    if (!arguments_.shard.empty()) {
        summary["shard"] = arguments_.shard;
    }
    summary["journal_sha256"] = file_sha256(directory_.path() / journal_file);
    add_live_spending(summary);
    const auto for_each = [this](const DigestVisitor& visit) { for_each_digest(directory_.path(), visit); };
    write_run_report(defaults::page_format, directory_.path() / "report.html", summary, for_each);
    write_requested_reports(arguments_, {summary, for_each});
    const auto summary_text = sorted_json(summary, 2) + "\n";
    if (work_.key) {
        work_.key->sign(directory_, summary_file, summary_text);
    }
    directory_.publish(summary_file, summary_text);
    if (arguments_.wants_text()) {
        print(tell_totals(summary) + tell_whereabouts(summary));
    } else {
        print_json(summary);
    }
    return exit_code_of_run(text_at(summary, "verdict"));
}

} // namespace crashlab

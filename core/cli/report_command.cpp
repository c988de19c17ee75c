#include <crashlab/text.hpp>

#include "core/base/defaults.hpp"
#include "core/cli/printing.hpp"
#include "core/cli/report_text.hpp"
#include "core/cli/session.hpp"
#include "core/evidence/judge.hpp"
#include "core/scenario/selection.hpp"
#include "core/suite/baseline.hpp"
#include "core/suite/merge.hpp"
#include "core/suite/rejudge.hpp"

namespace crashlab {
namespace {

fs::path result_file_of(const fs::path& trial) {
    return fs::is_directory(trial) ? trial / defaults::result_file : trial;
}

fs::path directory_of(const fs::path& path) {
    if (!fs::exists(path)) {
        throw Problem(CRASHLAB_INVALID, "local_io_error", quote(path.native()) + " does not exist");
    }
    return fs::is_directory(path) ? path : path.has_parent_path() ? path.parent_path() : ".";
}

std::vector<std::string> all_paths(const Arguments& arguments) {
    auto paths = arguments.paths;
    paths.insert(paths.end(), arguments.baseline.begin(), arguments.baseline.end());
    return paths;
}

/// A report may be added to what is stored, unless that would replace a file or break a signature.
void check_report_paths(const Arguments& arguments) {
    for (const auto& stored : all_paths(arguments)) {
        const auto directory = fs::weakly_canonical(fs::absolute(directory_of(stored)));
        for (const auto& report : {arguments.junit, arguments.html}) {
            if (!report.empty() && is_within(fs::weakly_canonical(fs::absolute(report)), directory) &&
                (fs::exists(report) || fs::exists(directory / manifest_file))) {
                throw Problem(CRASHLAB_INVALID, "invalid_arguments",
                              std::string(report).append(" would change the stored evidence; write it outside ") +
                                  stored);
            }
        }
    }
}

std::vector<std::string> find_damage_in_trial(const fs::path& path) {
    const auto trial = read_trial(result_file_of(path), true);
    try {
        if (!trial.ledger_sha256.empty()) {
            static_cast<void>(trial.load(directory_of(path)));
        }
    } catch (const std::exception& error) {
        return {error.what()};
    }
    if (text_at(trial.summary, "artifact_integrity") != "verified") {
        return {"the files in " + directory_of(path).string() + " are not all those that its result lists"};
    }
    return {};
}

/// What `--key` and `--verify-artifacts` establish.
struct Checks {
    json::object members{{"authenticity", "not_authenticated"}};
    bool passed = true;

    explicit Checks(const Arguments& arguments) {
        if (arguments.public_key) {
            const PublicKey key(*arguments.public_key);
            const bool is_signed =
                run(arguments, [&](const auto& path) { return key.find_problems(directory_of(path)); });
            members["authenticity"] = is_signed ? "signature_verified" : "signature_not_verified";
        }
        if (arguments.verify_artifacts) {
            const bool is_intact = run(arguments, [](const auto& path) {
                return is_run(path) ? find_damage_in_run(path) : find_damage_in_trial(path);
            });
            members["artifact_integrity"] = is_intact ? "verified" : "not_verified";
        }
    }

  private:
    bool run(const Arguments& arguments, const std::function<std::vector<std::string>(const fs::path&)>& check) {
        constexpr std::size_t most_named = 20;
        std::size_t count = 0;
        for (const auto& path : all_paths(arguments)) {
            for (const auto& problem : check(path)) {
                if (++count <= most_named) {
                    log_line(CRASHLAB_LOG_WARNING, problem);
                }
            }
        }
        if (count > most_named) {
            log_line(CRASHLAB_LOG_WARNING, "and " + std::to_string(count - most_named) + " more");
        }
        passed = passed && count == 0;
        return count == 0;
    }
};

void add_members(json::object& summary, const json::object& members) {
    for (const auto& member : members) {
        summary[member.key()] = member.value();
    }
}

Results load_results(const std::vector<std::string>& paths) {
    if (paths.size() == 1 && !is_run(paths.front())) {
        const auto directory = directory_of(paths.front());
        const auto trial = read_trial(result_file_of(paths.front()), false);
        return results_of_trial(trial.load(directory), directory, trial.ledger_sha256);
    }
    std::vector<StoredRun> runs;
    for (const auto& path : paths) {
        if (!is_run(path)) {
            throw Problem(CRASHLAB_INVALID, "shards_do_not_merge", path + " is not a shard: it has no " + run_file);
        }
        runs.push_back(read_run(path));
    }
    if (runs.size() == 1 && !runs.front().description.contains("shard")) {
        return runs.front().results;
    }
    return merge_shards(std::move(runs));
}

/// As iops-crashlab does it: any verdict exits 0.
int show_trial(const Arguments& arguments, const Checks& checks) {
    const auto& path = arguments.paths.front();
    auto trial = read_trial(result_file_of(path), false);
    add_members(trial.summary, checks.members);
    if (checks.passed && (!arguments.junit.empty() || !arguments.html.empty())) {
        write_requested_reports(arguments, load_results(arguments.paths));
    }
    std::optional<Ledger> ledger;
    if (arguments.format != "json" && stdout_is_terminal() && !trial.ledger_sha256.empty() && checks.passed) {
        try {
            ledger = trial.load(directory_of(path));
        } catch (const std::exception& error) {
            log_line(CRASHLAB_LOG_WARNING, error.what());
        }
    }
    if (arguments.format == "json") {
        print_json(trial.summary);
    } else if (ledger) {
        print(tell_trial(text_at(ledger->fact("scenario"), "title"), ledger->fact("judgement"), false) +
              tell_checks(checks.members));
    } else {
        print_fields(trial.summary);
    }
    return checks.passed ? 0 : exit_code_for("error");
}

/// Nothing that failed a check is told, so that it cannot be taken for a result.
int refuse(const Arguments& arguments, json::object members) {
    members["verdict"] = "error";
    if (arguments.format == "json") {
        print_json(members);
    } else {
        print(colour_verdict("error") + ": the stored evidence did not pass its checks\n" + tell_checks(members));
    }
    return exit_code_for("error");
}

Scenario load_one_scenario(const std::string& file, const Arguments& arguments) {
    auto scenarios = load_scenarios({file}, {}, arguments.scenario);
    if (scenarios.size() > 1) {
        throw Problem(CRASHLAB_INVALID, "invalid_arguments", "--scenario takes one file");
    }
    return std::move(scenarios.front());
}

} // namespace

int run_report(const Arguments& arguments) {
    check_report_paths(arguments);
    const Checks checks(arguments);
    const bool is_trial = arguments.paths.size() == 1 && !is_run(arguments.paths.front());
    if (text_at(checks.members, "authenticity") == "signature_not_verified") {
        return refuse(arguments, checks.members);
    }
    if (is_trial && !arguments.judge_under && arguments.baseline.empty()) {
        return show_trial(arguments, checks);
    }
    if (!checks.passed) {
        return refuse(arguments, checks.members);
    }

    auto results = load_results(arguments.paths);
    if (arguments.judge_under) {
        results = judge_again(results, load_one_scenario(*arguments.judge_under, arguments));
    }
    auto& summary = results.summary;
    if (!arguments.baseline.empty()) {
        add_members(summary, compare_with_baseline(results, load_results(arguments.baseline)));
    }
    add_members(summary, checks.members);
    if (is_trial) {
        results.for_each_parsed([&](const json::object& digest) { summary["assertions"] = digest.at("assertions"); });
    }
    write_requested_reports(arguments, results);
    if (arguments.format == "json") {
        print_json(summary);
    } else {
        print_results(results);
    }
    return exit_code_for(
        text_at(summary.contains("comparison") ? object_at(summary, "comparison") : summary, "verdict"));
}

} // namespace crashlab

#include "core/suite/stored.hpp"

#include <crashlab/file_hash.hpp>

#include <crashlab/labels.hpp>
#include <set>

#include "core/base/defaults.hpp"
#include "core/evidence/judge.hpp"
#include "core/evidence/signature.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/loader.hpp"
#include "core/suite/digest.hpp"
#include "core/suite/journal.hpp"
#include "core/suite/tally.hpp"

namespace crashlab {
namespace {

Problem unreadable(const std::string& message) {
    return {CRASHLAB_INVALID, "run_not_readable", to_utf8(message)};
}

json::object read_object(const fs::path& path) {
    constexpr std::size_t max_bytes = std::size_t{256} << 20U;
    const auto text = read_file(path, max_bytes);
    try {
        return parse_object(text);
    } catch (const std::exception&) {
        throw unreadable(path.string() + " is not a JSON object");
    }
}

json::object read_summary(const fs::path& run) {
    auto summary = read_object(run / summary_file);
    if (file_sha256(run / journal_file) != text_at(summary, "journal_sha256")) {
        throw unreadable((run / journal_file).string() + " does not match its hash in " + summary_file);
    }
    return summary;
}

json::object summarize_unfinished(const json::object& description, const Results& results) {
    struct Tally {
        json::object identity;
        Counts counts;
        Counts deciding;
        json::object labelled;
    };
    const auto command = text_at(description, "command");
    std::map<std::string, Tally> tallies;
    results.for_each_parsed([&](const json::object& digest) {
        const auto verdict = text_at(digest, "verdict");
        auto& tally = tallies[text_at(digest, "scenario")];
        tally.identity = {{"scenario", digest.at("scenario")},
                          {"scenario_id", digest.at("scenario_id")},
                          {"title", digest.at("scenario_id")}};
        add_labels(tally.labelled, array_at(digest, "labels"));
        ++tally.counts[verdict];
        ++tally.deciding[flag_at(digest, "known") ? "passed" : verdict];
    });
    json::array entries;
    for (const auto& [name, tally] : tallies) {
        auto result = tally.labelled;
        if (command != "test") {
            result["verdict"] = overall_verdict(tally.deciding);
            cast_doubt(result, "search_cut_short", "the search never concluded, so its failures are not grouped");
        }
        entries.emplace_back(summarize_scenario(tally.identity, tally.counts, result));
    }
    auto summary = summarize_run(command, std::move(entries), "interrupted");
    if (description.contains("shard")) {
        summary["shard"] = description.at("shard");
    }
    return summary;
}

/// Points a finding at the copy of its scenario in a run that has been moved.
void follow_move(json::object& finding, const fs::path& run) {
    const auto before = text_at(finding, "scenario");
    for (auto at = before.find("/findings/"); at != std::string::npos; at = before.find("/findings/", at + 1)) {
        const auto now = run / before.substr(at + 1);
        if (std::error_code unreachable; !fs::exists(now, unreachable)) {
            continue;
        }
        if (fs::canonical(now) != before) {
            const auto command = text_at(finding, "reproduce");
            finding["scenario"] = to_utf8(fs::canonical(now).native());
            auto flags = command.size();
            for (const auto* flag : {" --allow-read ", " --plugin-dir ", " --backend ", " --image "}) {
                flags = std::min(flags, command.find(flag));
            }
            finding["reproduce"] = to_utf8("crashlab test " + shell_word(now.native())) + command.substr(flags);
        }
        return;
    }
}

void check_kept_trial(const fs::path& directory, const json::object& digest) {
    if (!fs::exists(directory / defaults::result_file)) {
        throw unreadable("the evidence in " + directory.string() + " is missing");
    }
    const auto trial = read_trial(directory / defaults::result_file, true);
    if (trial.ledger_sha256 != text_at(digest, "ledger_sha256")) {
        throw unreadable(directory.string() + " is not the trial that the journal names");
    }
    // A trial that never began has a ledger, and no artifacts.
    if (!trial.load(directory).fact("trial").contains("stopped") &&
        text_at(trial.summary, "artifact_integrity") != "verified") {
        throw unreadable("a file in " + directory.string() + " does not match its hash");
    }
}

} // namespace

Ledger StoredTrial::load(const fs::path& directory) const {
    if (ledger_sha256.empty()) {
        throw unreadable("this trial has no ledger, as another tool ran it");
    }
    auto ledger = load_ledger(directory, ledger_sha256);
    if (text_at(ledger.fact("judgement"), "verdict") != text_at(summary, "verdict")) {
        throw unreadable("the verdict in " + (directory / defaults::result_file).string() +
                         " is not the one in its ledger");
    }
    return ledger;
}

bool is_run(const fs::path& path) {
    return fs::is_directory(path) && fs::exists(path / run_file);
}

StoredRun read_run(const fs::path& path) {
    StoredRun run{path, read_object(path / run_file)};
    if (text_at(run.description, "format") != "crashlab.run" || integer_at(run.description, "version") != 1) {
        throw unreadable(path.string() + " is not a run that this version of Crash Lab can read");
    }
    run.results.for_each = [path](const DigestVisitor& visit) {
        if (fs::exists(path / journal_file)) {
            for_each_digest(path, visit);
        }
    };
    auto& summary = run.results.summary;
    summary = fs::exists(path / summary_file) ? read_summary(path) : summarize_unfinished(run.description, run.results);
    summary["output"] = to_utf8(path.native());
    for (const auto* key : {"findings", "known_findings"}) {
        for (auto& finding : summary.at(key).as_array()) {
            follow_move(finding.as_object(), path);
        }
    }
    return run;
}

std::vector<std::string> find_damage_in_run(const fs::path& path) {
    if (!fs::exists(path / summary_file)) {
        return {path.string() + " is unfinished: it has no " + summary_file + " to check its journal against"};
    }
    std::set<std::int64_t> told_of;
    try {
        const auto summary = read_summary(path);
        for (const auto* key : {"findings", "known_findings"}) {
            for (const auto& finding : array_at(summary, key)) {
                told_of.insert(integer_at(finding.as_object(), "trial"));
            }
        }
    } catch (const std::exception& error) {
        return {error.what()};
    }
    std::vector<std::string> damage;
    for_each_journal_line(path, [&](std::string_view line) {
        const auto digest = parse_object(line);
        const auto purpose = text_at(digest, "purpose");
        const auto directory = path / text_at(digest, "evidence");
        // A search drops the evidence of a failure once it has a simpler one.
        const bool droppable =
            purpose != "test" && purpose != "clean" && !told_of.contains(integer_at(digest, "trial"));
        try {
            if (digest.contains("evidence") && (!droppable || fs::exists(directory))) {
                check_kept_trial(directory, digest);
            }
        } catch (const std::exception& error) {
            damage.emplace_back(error.what());
        }
    });
    return damage;
}

StoredTrial read_trial(const fs::path& result_file, bool verify) {
    const json::object request{{"path", result_file.string()}, {"verify", verify}};
    const auto format = load_report_format(defaults::format);
    StoredTrial trial{ask_for("summary", *format.entry, format->read_trial, bytes(json::serialize(request)))};
    trial.ledger_sha256 = text_at(trial.summary, "ledger_sha256");
    trial.summary.erase("ledger_sha256");
    return trial;
}

Results results_of_trial(const Ledger& ledger, const fs::path& directory, std::string_view ledger_sha256) {
    const auto scenario = ledger.fact("scenario");
    const json::object identity{
        {"scenario", scenario.at("source")}, {"scenario_id", scenario.at("id")}, {"title", scenario.at("title")}};
    auto digest = digest_of(ledger, 0, false);
    digest.insert(identity.begin(), identity.end());
    digest.insert({{"trial", 1}, {"purpose", "test"}, {"faults", json::array()}});
    auto entry = summarize_scenario(identity, {{text_at(digest, "verdict"), 1}}, {});
    add_labels(entry, array_at(digest, "labels"));
    auto summary = summarize_run("test", json::array(1, entry), "");
    if (!directory.empty()) {
        const auto place = fs::canonical(directory);
        summary["output"] = to_utf8(place.parent_path().native());
        digest["evidence"] = to_utf8(place.filename().native());
        digest["ledger_sha256"] = ledger_sha256;
    }
    return {summary, [line = json::serialize(digest)](const DigestVisitor& visit) { visit(line); }};
}

void cast_doubt(json::object& entry, std::string_view code, std::string_view message) {
    entry["verdict"] = overall_verdict({{text_at(entry, "verdict"), 1}, {"inconclusive", 1}});
    entry["reason"] = json::object{{"code", code}, {"message", to_utf8(message)}};
}

} // namespace crashlab

#include "core/suite/rejudge.hpp"

#include <crashlab/labels.hpp>
#include <crashlab/redaction.hpp>
#include <cstdio>
#include <fstream>

#include "core/evidence/judge.hpp"
#include "core/suite/digest.hpp"
#include "core/suite/tally.hpp"

namespace crashlab {
namespace {

Problem mismatch(const Scenario& scenario, const std::string& cause) {
    return {CRASHLAB_INVALID, "scenario_differs", to_utf8(scenario.source.name + " " + cause)};
}

/// A mark in the stored text stands for any text.
bool fits_redacted(std::string_view stored, std::string_view written) {
    auto mark = stored.find(redaction_mark);
    if (mark == std::string_view::npos || !written.starts_with(stored.substr(0, mark))) {
        return stored == written;
    }
    for (; mark != std::string_view::npos; mark = stored.find(redaction_mark)) {
        const auto at = written.find(stored.substr(0, mark));
        if (at == std::string_view::npos) {
            return false;
        }
        written.remove_prefix(at + mark);
        stored.remove_prefix(mark + redaction_mark.size());
    }
    return written.ends_with(stored);
}

/// The key of the first difference, if there is one.
std::optional<std::string> find_difference(const json::value& stored, const json::value& written,
                                           const std::string& key) {
    std::optional<std::string> found;
    if (stored.is_object() && written.is_object()) {
        for (const auto* side : {&stored.get_object(), &written.get_object()}) {
            for (const auto* member = side->begin(); member != side->end() && !found; ++member) {
                const auto* left = stored.get_object().if_contains(member->key());
                const auto* right = written.get_object().if_contains(member->key());
                const auto inner = (key.empty() ? "" : key + ".") + std::string(member->key());
                if (left == nullptr || right == nullptr) {
                    found = inner;
                } else if (side == &stored.get_object()) {
                    found = find_difference(*left, *right, inner);
                }
            }
        }
    } else if (stored.is_array() && written.is_array() && stored.get_array().size() == written.get_array().size()) {
        for (std::size_t index = 0; index < stored.get_array().size() && !found; ++index) {
            found = find_difference(stored.at(index), written.at(index), key + "[" + std::to_string(index) + "]");
        }
    } else if (stored.is_string() && written.is_string() ? !fits_redacted(text_of(stored), text_of(written))
                                                         : stored != written) {
        found = key;
    }
    return found;
}

/// What shapes a trial.
json::value setting_of(const json::object& record) {
    auto document = object_at(record, "document");
    document.erase("assertions");
    document.erase("title");
    document.emplace("faults", json::array());
    // Both sides are then read from text, as numbers may not survive that exactly.
    return parse_json(json::serialize(document));
}

/// The `scenario` fact that the trial would have had under this file.
json::object record_for(const json::object& stored, const Scenario& scenario) {
    const auto& faults = array_at(object_at(stored, "document"), "faults");
    const auto added = std::clamp<std::int64_t>(integer_at(stored, "added_faults"), 0, std::ssize(faults));
    // A finding's own file already holds the faults that the search added.
    const bool holds_all = scenario.plan.faults.size() == faults.size();
    const json::array appended(faults.end() - (holds_all ? 0 : added), faults.end());
    auto record = with_faults(scenario, appended).record;
    if (const auto key = find_difference(setting_of(stored), setting_of(record), "")) {
        throw mismatch(scenario, "differs from what ran in more than its assertions, at " + quote(*key) +
                                     "; run it again instead");
    }
    return record;
}

/// The entry of the stored scenario that the file stands for.
json::object find_entry(const json::array& entries, const Scenario& scenario) {
    const auto same_path = [&](const json::value& entry) {
        return fs::absolute(text_of(entry.at("scenario"))).lexically_normal() ==
               fs::absolute(scenario.source.name).lexically_normal();
    };
    const auto same_id = [&](const json::value& entry) { return text_of(entry.at("scenario_id")) == scenario.plan.id; };
    const auto* found = entries.size() == 1 ? entries.begin() : std::ranges::find_if(entries, same_path);
    if (found == entries.end() && std::ranges::count_if(entries, same_id) == 1) {
        found = std::ranges::find_if(entries, same_id);
    }
    if (found == entries.end()) {
        throw mismatch(scenario, "has neither the path nor the name of one scenario in this run");
    }
    return {
        {"scenario", found->at("scenario")}, {"scenario_id", found->at("scenario_id")}, {"title", found->at("title")}};
}

void judge_trial_again(json::object& digest, const fs::path& output, const Scenario& scenario) {
    auto ledger = load_ledger(output / text_at(digest, "evidence"), text_at(digest, "ledger_sha256"));
    if (const auto stored = ledger.fact("scenario"); stored.contains("document")) {
        ledger.set_fact("scenario", record_for(stored, scenario));
    }
    ledger.set_fact("judgement", judge(ledger, Freshness::stored));
    const auto judged = digest_of(ledger, 0, false);
    digest.erase("known");
    for (const auto* key : {"verdict", "reason", "assertions"}) {
        digest.erase(key);
        if (judged.contains(key)) {
            digest[key] = judged.at(key);
        }
    }
}

/// Digests in a nameless file, so that memory does not grow with them.
class Spool {
  public:
    Spool() : file_(std::tmpfile(), std::fclose) { checked(file_ ? 0 : -1, "make a temporary file"); }

    void add(const json::object& digest) const {
        write_all(::fileno(file_.get()), json::serialize(digest) + "\n", "a temporary file");
    }

    void operator()(const DigestVisitor& visit) const {
        std::ifstream lines("/proc/self/fd/" + std::to_string(::fileno(file_.get())));
        for (std::string line; std::getline(lines, line);) {
            visit(line);
        }
        checked(lines.eof() ? 0 : -1, "read a temporary file");
    }

  private:
    std::shared_ptr<std::FILE> file_;
};

} // namespace

Results judge_again(const Results& stored, const Scenario& scenario) {
    if (scenario.plan.refusal) {
        throw Problem(*scenario.plan.refusal);
    }
    const auto& entries = array_at(stored.summary, "scenarios");
    const auto identity = find_entry(entries, scenario);
    const Spool spool;
    Counts counts;
    json::object result;
    std::size_t without_evidence = 0;
    stored.for_each_parsed([&](json::object& digest) {
        if (digest.at("scenario") != identity.at("scenario")) {
            return;
        }
        if (!digest.contains("evidence")) {
            ++without_evidence;
            return;
        }
        judge_trial_again(digest, text_at(stored.summary, "output"), scenario);
        ++counts[text_at(digest, "verdict")];
        if (const auto* reason = digest.if_contains("reason")) {
            result.emplace("reason", *reason);
        }
        add_labels(result, array_at(digest, "labels"));
        spool.add(digest);
    });
    // The trials that a search kept are no sample, so they get no pass rate.
    if (text_at(stored.summary, "command") != "test") {
        result["verdict"] = overall_verdict(counts);
    }
    auto entry = summarize_scenario(identity, counts, result);
    if (without_evidence > 0) {
        cast_doubt(entry, "evidence_not_kept",
                   std::to_string(without_evidence) + " of the " +
                       std::to_string(without_evidence + entry.at("trials").to_number<std::size_t>()) +
                       " trials have no evidence to judge; run them again to settle it");
    }
    auto summary = summarize_run("test", json::array(1, entry), text_at(stored.summary, "stopped"));
    summary["output"] = stored.summary.at("output");
    summary["judged_again"] = json::object{{"under", to_utf8(scenario.source.name)},
                                           {"without_evidence", without_evidence},
                                           {"other_scenarios", entries.size() - 1}};
    if (flag_at(stored.summary, "incomplete")) {
        const auto& reason = object_at(stored.summary, "reason");
        summary["incomplete"] = true;
        cast_doubt(summary, text_at(reason, "code"), text_at(reason, "message"));
    }
    return {std::move(summary), spool};
}

} // namespace crashlab

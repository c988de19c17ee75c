#include "core/suite/merge.hpp"

#include <crashlab/json_text.hpp>
#include <crashlab/labels.hpp>
#include <crashlab/problem.hpp>
#include <set>

#include "core/evidence/judge.hpp"
#include "core/suite/tally.hpp"

namespace crashlab {
namespace {

Problem unmergeable(const std::string& message) {
    return {CRASHLAB_INVALID, "shards_do_not_merge", to_utf8(message)};
}

std::int64_t shard_number(const StoredRun& run, std::string_view key) {
    return integer_at(object_at(run.description, "shard"), key);
}

std::string name_of(const StoredRun& run) {
    return run.path.string() + " (shard " + std::to_string(shard_number(run, "index")) + "/" +
           std::to_string(shard_number(run, "count")) + ")";
}

void check_kinship(const std::vector<StoredRun>& shards) {
    const auto& first = shards.front();
    for (std::size_t index = 0; index < shards.size(); ++index) {
        const auto& shard = shards[index];
        if (!shard.description.contains("shard")) {
            throw unmergeable(shard.path.string() + " is a whole run, not a shard; to compare runs, use --baseline");
        }
        if (shard.description.at("fingerprint") != first.description.at("fingerprint") ||
            shard_number(shard, "count") != shard_number(first, "count")) {
            throw unmergeable(name_of(shard) + " and " + name_of(first) +
                              " are of different runs: their commands or scenarios differ");
        }
        if (index > 0 && shard_number(shard, "index") == shard_number(shards[index - 1], "index")) {
            throw unmergeable(name_of(shard) + " and " + name_of(shards[index - 1]) + " are the same shard twice");
        }
    }
}

/// Gives what to add to each shard's trial numbers. Refuses shards that tested different files.
std::vector<std::int64_t> survey_trials(const std::vector<StoredRun>& shards) {
    std::vector<std::int64_t> offsets{0};
    std::map<std::string, std::pair<std::string, const StoredRun*>> inputs;
    for (const auto& shard : shards) {
        std::int64_t last = 0;
        shard.results.for_each_parsed([&](const json::object& digest) {
            last = std::max(last, integer_at(digest, "trial"));
            const auto scenario = text_at(digest, "scenario");
            if (const auto hash = text_at(digest, "inputs_sha256"); !hash.empty()) {
                if (const auto& seen = inputs.try_emplace(scenario, hash, &shard).first->second; seen.first != hash) {
                    throw unmergeable(name_of(shard) + " and " + name_of(*seen.second) +
                                      " are of different runs: the files of " + scenario + " differ");
                }
            }
        });
        offsets.push_back(offsets.back() + last);
    }
    return offsets;
}

/// Names the shards that are missing or unfinished.
std::vector<std::string> find_holes(const std::vector<StoredRun>& shards) {
    std::vector<std::string> holes;
    const auto count = shard_number(shards.front(), "count");
    const auto spell = [&](std::int64_t index) { return std::to_string(index) + "/" + std::to_string(count); };
    std::int64_t next = 1;
    const auto skip_to = [&](std::int64_t index) {
        if (index > next) {
            holes.push_back(index == next + 1 ? "shard " + spell(next) + " is missing"
                                              : "shards " + spell(next) + " to " + spell(index - 1) + " are missing");
        }
        next = index + 1;
    };
    for (const auto& shard : shards) {
        skip_to(shard_number(shard, "index"));
        if (shard.results.summary.contains("stopped")) {
            holes.push_back(name_of(shard) + " is unfinished");
        }
    }
    skip_to(count + 1);
    return holes;
}

void add_new(json::array& items, const json::array& more) {
    for (const auto& item : more) {
        if (std::ranges::find(items, item) == items.end()) {
            items.push_back(item);
        }
    }
}

/// One scenario's entries in the shards that ran it.
using Parts = std::vector<const json::object*>;

json::object merge_coverage(const Parts& parts, bool whole) {
    std::int64_t schedules = 0;
    std::int64_t depth = 0;
    std::set<std::string> points;
    json::array gaps;
    bool cut_short = false;
    for (const auto* part : parts) {
        const auto& coverage = object_at(*part, "coverage");
        schedules += integer_at(coverage, "schedules");
        depth = std::max(depth, integer_at(coverage, "depth"));
        std::ranges::move(texts_at(coverage, "points"), std::inserter(points, points.end()));
        add_new(gaps, array_at(coverage, "not_tried"));
        cut_short = cut_short || flag_at(coverage, "cut_short");
    }
    if (whole) {
        gaps.erase(std::remove(gaps.begin(), gaps.end(), "the rest is left to other shards"), gaps.end());
    }
    const auto count_of = [](auto count, const std::string& noun) {
        return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
    };
    auto text = count_of(schedules, "fault schedule") + " at " + count_of(points.size(), "point") + " in " +
                count_of(parts.size(), "shard") + ", depth " + std::to_string(depth);
    for (const auto& gap : gaps) {
        text.append("; ").append(text_of(gap));
    }
    return {{"text", text},      {"schedules", schedules}, {"depth", depth}, {"points", to_array(points)},
            {"not_tried", gaps}, {"cut_short", cut_short}};
}

json::array stale_in_all(const Parts& parts) {
    json::array stale;
    for (const auto& entry : array_at(*parts.front(), "stale_in_shard")) {
        if (std::ranges::all_of(parts, [&](const auto* part) {
                return std::ranges::count(array_at(*part, "stale_in_shard"), entry);
            })) {
            stale.push_back(entry);
        }
    }
    return stale;
}

/// True if all that a shard doubts is assertions that it never put to the test, and other shards did.
bool is_settled_elsewhere(const json::object& part, const Parts& parts) {
    const auto& untested = array_at(object_at(part, "reason"), "unexercised");
    return !untested.empty() && std::ranges::all_of(untested, [&](const json::value& id) {
        return std::ranges::any_of(parts, [&](const auto* other) {
            const auto& also = array_at(object_at(*other, "reason"), "unexercised");
            return other->at("verdict") == "passed" || (!also.empty() && std::ranges::count(also, id) == 0);
        });
    });
}

json::object merge_scenario(const Parts& parts, bool is_search, bool whole) {
    Counts counts;
    Counts verdicts;
    for (const auto* part : parts) {
        ++verdicts[is_settled_elsewhere(*part, parts) ? "passed" : text_at(*part, "verdict")];
        for (const auto& count : object_at(*part, "counts")) {
            counts[count.key()] += count.value().to_number<std::size_t>();
        }
    }
    const auto verdict = overall_verdict(verdicts);
    json::object result;
    // A doubt in one shard still stands beside a failure in another.
    for (const auto* part : parts) {
        if (part->contains("reason") && !is_settled_elsewhere(*part, parts) &&
            (!result.contains("reason") || text_at(*part, "verdict") == verdict)) {
            result["reason"] = part->at("reason");
        }
    }
    if (is_search) {
        result["verdict"] = verdict;
    }
    if (std::ranges::any_of(parts, [](const auto* part) { return part->contains("coverage"); })) {
        result["coverage"] = merge_coverage(parts, whole);
        if (verdict == "passed" && !whole) {
            cast_doubt(result, "search_cut_short", "nothing was found, but not every shard's search is here");
        } else if (verdict == "passed" && integer_at(object_at(result, "coverage"), "schedules") == 0) {
            cast_doubt(result, "no_point_found", "no shard tried a fault");
        }
    }
    if (whole && std::ranges::all_of(parts, [](const auto* part) { return part->contains("stale_in_shard"); })) {
        result["stale"] = stale_in_all(parts);
    }
    for (const auto* part : parts) {
        add_labels(result, array_at(*part, "labels"));
    }
    const auto& first = *parts.front();
    return summarize_scenario(
        {{"scenario", first.at("scenario")}, {"scenario_id", first.at("scenario_id")}, {"title", first.at("title")}},
        counts, result);
}

/// Of the findings with one cause, the one with the fewest faults speaks for all.
json::array merge_findings(const std::vector<StoredRun>& shards, const std::vector<std::int64_t>& offsets,
                           std::string_view list) {
    json::array merged;
    std::map<std::string, std::size_t> places;
    for (std::size_t index = 0; index < shards.size(); ++index) {
        for (const auto& item : array_at(shards[index].results.summary, list)) {
            auto finding = item.as_object();
            finding["trial"] = integer_at(finding, "trial") + offsets[index];
            const json::array identity{finding.at("source"), finding.at("assertion_id"), finding.at("cause"),
                                       text_at(finding, "reason")};
            const auto [place, added] = places.emplace(json::serialize(identity), merged.size());
            if (added) {
                merged.emplace_back(std::move(finding));
                continue;
            }
            auto& kept = merged[place->second].as_object();
            if (array_at(finding, "faults").size() < array_at(kept, "faults").size()) {
                kept.swap(finding);
            }
            kept["count"] = integer_at(kept, "count") + integer_at(finding, "count");
            add_new(kept.at("also").as_array(), array_at(finding, "also"));
        }
    }
    return merged;
}

fs::path common_parent(const std::vector<StoredRun>& shards) {
    auto parent = fs::canonical(shards.front().path);
    for (const auto& shard : shards) {
        while (!is_within(fs::canonical(shard.path), parent)) {
            parent = parent.parent_path();
        }
    }
    return parent;
}

json::object merge_summaries(const std::vector<StoredRun>& shards) {
    const auto holes = find_holes(shards);
    const auto command = text_at(shards.front().description, "command");
    std::map<std::string, Parts> scenarios;
    std::int64_t longest_ms = 0;
    json::array paths;
    for (const auto& shard : shards) {
        for (const auto& entry : array_at(shard.results.summary, "scenarios")) {
            scenarios[text_at(entry.as_object(), "scenario")].push_back(&entry.as_object());
        }
        longest_ms = std::max(longest_ms, integer_at(shard.results.summary, "ms"));
        paths.emplace_back(to_utf8(shard.path.native()));
    }
    json::array entries;
    for (const auto& [name, parts] : scenarios) {
        entries.emplace_back(merge_scenario(parts, command != "test", holes.empty()));
    }
    auto summary = summarize_run(command, std::move(entries), "");
    summary.insert({{"ms", longest_ms}, {"shards", paths}});
    if (!holes.empty()) {
        summary["incomplete"] = true;
        cast_doubt(summary, "shards_incomplete", join(holes, "; "));
    }
    return summary;
}

} // namespace

Results merge_shards(std::vector<StoredRun> shards) {
    std::ranges::stable_sort(shards, {}, [](const StoredRun& shard) { return shard_number(shard, "index"); });
    check_kinship(shards);
    const auto offsets = survey_trials(shards);
    const auto parent = common_parent(shards);
    auto summary = merge_summaries(shards);
    summary["output"] = to_utf8(parent.native());
    for (const auto* list : {"findings", "known_findings"}) {
        summary[list] = merge_findings(shards, offsets, list);
    }
    return {std::move(summary), [shards = std::move(shards), offsets, parent](const DigestVisitor& visit) {
                for (std::size_t index = 0; index < shards.size(); ++index) {
                    const auto place = fs::relative(shards[index].path, parent);
                    shards[index].results.for_each_parsed([&](json::object& digest) {
                        digest["trial"] = integer_at(digest, "trial") + offsets[index];
                        if (auto* evidence = digest.if_contains("evidence")) {
                            *evidence = to_utf8((place / text_of(*evidence)).lexically_normal().native());
                        }
                        visit(json::serialize(digest));
                    });
                }
            }};
}

} // namespace crashlab

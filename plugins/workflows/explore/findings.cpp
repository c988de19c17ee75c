#include "findings.hpp"

#include <crashlab/patterns.hpp>

#include "moves.hpp"

namespace crashlab::explore {
namespace {

constexpr std::size_t reruns = 2;
constexpr std::size_t most_other_ways = 16;
constexpr std::size_t most_stand_ins = 8;

bool has_fired(const json::object& digest, std::size_t index) {
    return std::ranges::count(array_at(digest, "unfired"), json::value(index)) == 0;
}

json::array fired_faults(const json::object& digest) {
    json::array fired;
    const auto& faults = array_at(digest, "faults");
    for (std::size_t index = 0; index < faults.size(); ++index) {
        if (has_fired(digest, index)) {
            fired.push_back(faults[index]);
        }
    }
    return fired;
}

/// Every way of spoiling a reply is one sort of fault, as the same piece of the agent must cope with them all. Between
/// two requests the outside world stands still, so all the places there at which the agent can be stopped are one.
std::string cause_of(const json::object& fault, const std::string& last_request) {
    const auto kind = text_at(fault, "kind");
    if (kind == "kill" || kind == "errno") {
        return (kind == "kill" ? "a kill " : "a disk error ") +
               (last_request.empty() ? "before any request" : "following " + last_request);
    }
    const bool spoils_reply = kind == "status" || kind == "reset" || kind == "truncate" || kind == "garbage";
    return (spoils_reply ? "a failure" : kind == "delay" ? "a resend" : "a " + kind) + " at " + text_at(fault, "at");
}

std::string cause_of(const json::object& digest) {
    std::multiset<std::string> parts;
    const auto& faults = array_at(digest, "faults");
    const auto last_requests = texts_at(digest, "last_requests");
    for (std::size_t index = 0; index < faults.size(); ++index) {
        if (has_fired(digest, index)) {
            parts.insert(cause_of(faults[index].as_object(), index < last_requests.size() ? last_requests[index] : ""));
        }
    }
    return parts.empty() ? "no added fault" : join(parts, " and ");
}

std::string describe_fault(const json::value& fault) {
    return describe_move(fault.as_object()) + " at " + text_at(fault.as_object(), "at");
}

Shape shape_of(const json::array& faults) {
    Shape shape;
    std::ranges::transform(faults, std::inserter(shape, shape.end()), describe_fault);
    return shape;
}

/// What `late` does depends on which call comes next, so it is the least likely to do the same again.
std::pair<bool, std::size_t> rank_of(const json::array& faults, std::size_t order) {
    return {std::ranges::any_of(faults, [](const auto& fault) { return fault.at("effect") == "late"; }), order};
}

/// The members but the one that the finding tells of, the best first.
std::vector<const Finding::Member*> others_in(const Finding& finding) {
    std::vector<const Finding::Member*> others;
    const auto told = shape_of(finding.faults);
    for (const auto& [shape, member] : finding.members) {
        if (shape != told) {
            others.push_back(&member);
        }
    }
    std::ranges::stable_sort(others, {}, &Finding::Member::rank);
    return others;
}

bool fits_entry(const json::object& entry, const json::object& fault) {
    const auto agrees = [&](const char* key) { return !entry.contains(key) || entry.at(key) == fault.at(key); };
    return point_matches(text_at(entry, "at", "*"), text_at(fault, "at")) && agrees("kind") && agrees("effect");
}

/// The schedules that lack one fault. A retry that it caused goes with it, so later faults may come one call sooner.
std::vector<json::array> smaller_than(const json::array& faults) {
    std::vector<json::array> smaller;
    // Without its last fault the schedule has been run already.
    for (std::size_t index = 0; index + 1 < faults.size(); ++index) {
        auto rest = faults;
        rest.erase(rest.begin() + index);
        smaller.push_back(rest);
        for (auto place = index; place < rest.size(); ++place) {
            auto& later = rest[place];
            if (const auto nth = integer_at(later.as_object(), "nth", 1);
                nth > 1 && later.at("at") == faults[index].at("at")) {
                later.at("nth") = nth - 1;
            }
        }
        if (rest != smaller.back()) {
            smaller.push_back(std::move(rest));
        }
    }
    return smaller;
}

} // namespace

const json::object* failure_of(const json::object& digest, std::string_view assertion_id) {
    for (const auto& item : array_at(digest, "assertions")) {
        if (text_of(item.at("assertion_id")) == assertion_id && item.at("outcome") == "failed") {
            return &item.as_object();
        }
    }
    return nullptr;
}

std::vector<std::string> other_ways(const Finding& finding) {
    const auto point_of = [](const json::value& fault) { return text_of(fault.at("at")); };
    std::vector<std::string> ways;
    for (const auto* member : others_in(finding)) {
        std::vector<std::string> faults;
        std::ranges::transform(member->faults, std::back_inserter(faults), describe_fault);
        const bool same_points = std::ranges::equal(member->faults, finding.faults, {}, point_of, point_of);
        ways.push_back(same_points ? describe_moves(member->faults) : join(faults, " then "));
    }
    ways.resize(std::min(ways.size(), most_other_ways));
    return ways;
}

std::string Findings::reason_for(const std::string& assertion_id, const json::array& faults) {
    std::set<std::size_t> fitting;
    // A failure that also needs a fault which no entry names is a new one.
    for (const auto& fault : faults) {
        bool named = false;
        for (std::size_t index = 0; index < known_.size(); ++index) {
            const auto& entry = known_[index].as_object();
            if (text_at(entry, "assertion") == assertion_id && fits_entry(entry, fault.as_object())) {
                fitting.insert(index);
                named = true;
            }
        }
        if (!named) {
            return "";
        }
    }
    for (const auto index : fitting) {
        matched_[index] = true;
    }
    return fitting.empty() ? "" : text_at(known_[*fitting.begin()].as_object(), "reason");
}

Finding& Findings::finding_for(const std::string& assertion_id, const json::object& digest) {
    const auto cause = cause_of(digest);
    const auto reason = reason_for(assertion_id, fired_faults(digest));
    // Known and new failures are never grouped, so that the one cannot hide the other.
    return findings_
        .try_emplace(assertion_id + "\n" + cause + "\n" + reason,
                     Finding{.assertion_id = assertion_id, .cause = cause, .reason = reason})
        .first->second;
}

Finding* Findings::simpler_than(const Shape& shape, const std::string& assertion_id) {
    const auto is_part = [&](const auto& member) {
        return !member.first.empty() && member.first.size() < shape.size() &&
               std::ranges::includes(shape, member.first);
    };
    for (auto& entry : findings_) {
        if (entry.second.assertion_id == assertion_id && std::ranges::any_of(entry.second.members, is_part)) {
            return &entry.second;
        }
    }
    return nullptr;
}

json::object Findings::add(const json::object& digest, std::size_t order) {
    const auto faults = fired_faults(digest);
    const auto shape = shape_of(faults);
    const Finding::Member member{rank_of(faults, order), faults};
    bool keep = false;
    bool all_known = true;
    for (const auto& item : array_at(digest, "assertions")) {
        if (item.at("outcome") != "failed") {
            continue;
        }
        const std::string id(text_of(item.at("assertion_id")));
        // Faults that include some already seen to break this assertion show nothing new.
        auto* simpler = simpler_than(shape, id);
        auto& finding = simpler != nullptr ? *simpler : finding_for(id, digest);
        ++finding.count;
        all_known = all_known && !finding.reason.empty();
        if (simpler != nullptr) {
            continue;
        }
        if (finding.members.empty() || member.rank < rank_of(finding.faults, finding.order)) {
            finding.faults = faults;
            finding.digest = digest;
            finding.order = order;
            keep = true;
        }
        if (auto& alike = finding.members.try_emplace(shape, member).first->second; member.rank < alike.rank) {
            alike = member;
        }
    }
    return {{"keep", keep}, {"known", all_known && digest.at("verdict") == "failed"}, {"drop", unneeded_evidence()}};
}

json::array Findings::unneeded_evidence() {
    std::set<std::int64_t> needed;
    for (const auto& entry : findings_) {
        needed.insert(integer_at(entry.second.digest, "trial"));
    }
    json::array unneeded;
    std::ranges::set_difference(kept_trials_, needed, std::back_inserter(unneeded));
    kept_trials_ = std::move(needed);
    return unneeded;
}

void Findings::shrink(const std::string& key, Trials& trials) {
    const auto whole = findings_.at(key);
    for (const auto& faults : smaller_than(whole.faults)) {
        trials.run_one({{"purpose", "shrink"}, {"faults", faults}}, [&](const auto& digest) {
            if (failure_of(digest, whole.assertion_id) != nullptr) {
                findings_.erase(key);
                auto* simpler = simpler_than(shape_of(fired_faults(digest)), whole.assertion_id);
                (simpler != nullptr ? *simpler : finding_for(whole.assertion_id, digest)).count += whole.count;
            }
            return add(digest, whole.order);
        });
        if (!findings_.contains(key)) {
            return;
        }
    }
}

void Findings::confirm(Trials& trials) {
    struct Tally {
        Finding* finding;
        std::size_t runs = 0;
        std::size_t failures = 0;
    };
    std::vector<Tally> tallies;
    for (auto& entry : findings_) {
        tallies.push_back({&entry.second});
    }
    std::size_t started = 0;
    const auto next = [&]() -> std::optional<json::object> {
        if (started == tallies.size() * reruns) {
            return std::nullopt;
        }
        const auto tag = started++;
        return json::object{{"purpose", "confirm"}, {"faults", tallies[tag / reruns].finding->faults}, {"tag", tag}};
    };
    trials.run({next, [&](const json::object& digest) {
                    auto& tally = tallies.at(digest.at("tag").to_number<std::size_t>() / reruns);
                    if (digest.at("verdict") != "error") {
                        ++tally.runs;
                        tally.failures += failure_of(digest, tally.finding->assertion_id) != nullptr ? 1 : 0;
                        tally.finding->stability = tally.failures == tally.runs ? "steady" : "flaky";
                    }
                    return json::object{{"known", !tally.finding->reason.empty()}};
                }});
}

void Findings::seek_steady(Finding& finding, Trials& trials) {
    auto others = others_in(finding);
    others.resize(std::min(others.size(), most_stand_ins));
    for (const auto* member : others) {
        // One more run than usual, as among several flaky schedules one soon gets lucky.
        std::size_t failures = 0;
        const auto decide = [&](const json::object& digest) {
            const bool failed =
                failure_of(digest, finding.assertion_id) != nullptr && array_at(digest, "unfired").empty();
            const bool steady = failed && ++failures > reruns;
            if (steady) {
                finding.faults = member->faults;
                finding.digest = digest;
                finding.stability = "steady";
            }
            return json::object{{"keep", steady}, {"known", !finding.reason.empty()}, {"drop", unneeded_evidence()}};
        };
        for (std::size_t runs = 0; runs == failures && runs <= reruns; ++runs) {
            trials.run_one({{"purpose", "confirm"}, {"faults", member->faults}}, decide);
        }
        if (failures > reruns) {
            return;
        }
    }
}

void Findings::settle(Trials& trials) {
    std::set<std::string> tried;
    const auto unshrunk = [&](const auto& entry) {
        return entry.second.faults.size() > 1 && !tried.contains(entry.first);
    };
    for (auto next = std::ranges::find_if(findings_, unshrunk); next != findings_.end();
         next = std::ranges::find_if(findings_, unshrunk)) {
        shrink(*tried.insert(next->first).first, trials);
    }
    confirm(trials);
    for (auto& entry : findings_) {
        if (entry.second.stability == "flaky") {
            seek_steady(entry.second, trials);
        }
    }
}

std::vector<const Finding*> Findings::all() const {
    std::vector<const Finding*> sorted;
    for (const auto& entry : findings_) {
        sorted.push_back(&entry.second);
    }
    std::ranges::stable_sort(sorted, {},
                             [](const auto* found) { return std::pair(found->faults.size(), found->order); });
    return sorted;
}

bool Findings::any_new() const {
    return std::ranges::any_of(findings_, [](const auto& entry) { return entry.second.reason.empty(); });
}

json::array Findings::stale() const {
    json::array entries;
    for (std::size_t index = 0; index < known_.size(); ++index) {
        if (!matched_[index]) {
            entries.push_back(known_[index]);
        }
    }
    return entries;
}

} // namespace crashlab::explore

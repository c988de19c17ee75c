#include "findings.hpp"

#include <crashlab/patterns.hpp>

#include "moves.hpp"

namespace crashlab::explore {
namespace {

constexpr std::size_t reruns = 2;
constexpr std::size_t most_variants = 16;

json::array fired_faults(const json::object& digest) {
    json::array fired;
    const auto& faults = array_at(digest, "faults");
    for (std::size_t index = 0; index < faults.size(); ++index) {
        if (std::ranges::count(array_at(digest, "unfired"), json::value(index)) == 0) {
            fired.push_back(faults[index]);
        }
    }
    return fired;
}

/// Every way of spoiling a reply is one sort of fault, as the same piece of the agent must cope with them all.
std::string cause_of(const json::array& faults) {
    std::multiset<std::string> parts;
    for (const auto& item : faults) {
        const auto& fault = item.as_object();
        const auto kind = text_at(fault, "kind");
        const bool spoils_reply = kind == "status" || kind == "reset" || kind == "truncate" || kind == "garbage";
        const auto sort = spoils_reply || kind == "errno" ? "a failure" : kind == "delay" ? "a resend" : "a " + kind;
        parts.insert(sort + " at " + text_at(fault, "at"));
    }
    return parts.empty() ? "no added fault" : join(parts, " and ");
}

bool fits_entry(const json::object& entry, const json::object& fault) {
    const auto agrees = [&](const char* key) { return !entry.contains(key) || entry.at(key) == fault.at(key); };
    return point_matches(text_at(entry, "at", "*"), text_at(fault, "at")) && agrees("kind") && agrees("effect");
}

json::array without(json::array faults, std::size_t index) {
    faults.erase(faults.begin() + index);
    return faults;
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

std::string Findings::reason_for(const std::string& assertion_id, const json::array& faults) {
    std::string reason;
    for (std::size_t index = 0; index < known_.size(); ++index) {
        const auto& entry = known_[index].as_object();
        if (text_at(entry, "assertion") == assertion_id &&
            std::ranges::any_of(faults, [&](const auto& fault) { return fits_entry(entry, fault.as_object()); })) {
            matched_[index] = true;
            reason = reason.empty() ? text_at(entry, "reason") : reason;
        }
    }
    return reason;
}

Finding& Findings::finding_for(const std::string& assertion_id, const json::array& faults) {
    const auto cause = cause_of(faults);
    const auto reason = reason_for(assertion_id, faults);
    // Known and new failures are never grouped, so that the one cannot hide the other.
    return findings_
        .try_emplace(assertion_id + "\n" + cause + "\n" + reason,
                     Finding{.assertion_id = assertion_id, .cause = cause, .order = SIZE_MAX, .reason = reason})
        .first->second;
}

json::object Findings::add(const json::object& digest, std::size_t order) {
    const auto faults = fired_faults(digest);
    bool keep = false;
    bool all_known = true;
    for (const auto& item : array_at(digest, "assertions")) {
        if (item.at("outcome") != "failed") {
            continue;
        }
        const std::string id(text_of(item.at("assertion_id")));
        // Faults that include some already seen to break this assertion show nothing new.
        const auto simpler = std::ranges::find_if(findings_, [&](const auto& entry) {
            const auto& finding = entry.second;
            const auto is_here = [&](const auto& fault) {
                return finding.cause == cause_of(json::array(1, fault)) &&
                       finding.variants.contains(describe_move(fault.as_object()));
            };
            return finding.assertion_id == id && faults.size() > 1 && std::ranges::any_of(faults, is_here);
        });
        auto& finding = simpler != findings_.end() ? simpler->second : finding_for(id, faults);
        ++finding.count;
        all_known = all_known && !finding.reason.empty();
        if (simpler == findings_.end() && finding.variants.size() < most_variants) {
            finding.variants.insert(describe_moves(faults));
        }
        if (simpler == findings_.end() && order < finding.order) {
            finding.faults = faults;
            finding.digest = digest;
            finding.order = order;
            keep = true;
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
    // Without its last fault the schedule has been run already.
    for (std::size_t index = 0; index + 1 < whole.faults.size(); ++index) {
        trials.run_one({{"purpose", "shrink"}, {"faults", without(whole.faults, index)}}, [&](const auto& digest) {
            const auto left = fired_faults(digest);
            if (failure_of(digest, whole.assertion_id) != nullptr) {
                findings_.erase(key);
                finding_for(whole.assertion_id, left).count += whole.count;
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

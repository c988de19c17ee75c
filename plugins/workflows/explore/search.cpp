#include "search.hpp"

#include <crashlab/patterns.hpp>
#include <span>

namespace crashlab::explore {
namespace {

constexpr std::size_t most_attempts = 3;
/// A guess, for the progress bar only.
constexpr std::size_t usual_moves = 6;

/// The index just past the call at which the fault fired.
std::size_t index_after(const json::object& fault, const std::vector<Call>& calls, const Moves& moves) {
    const auto pattern = text_at(fault, "at");
    auto left = integer_at(fault, "nth", 1);
    std::size_t index = 0;
    while (index < calls.size() && left > 0) {
        const auto& call = calls[index++];
        left -= point_matches(pattern, call.point) && moves.counts(fault, call) ? 1 : 0;
    }
    return index;
}

bool differ_up_to(std::size_t last, const std::vector<Call>& before, const std::vector<Call>& now) {
    std::set<std::string_view> earlier;
    for (const auto& call : before) {
        earlier.insert(call.point);
    }
    const auto same = [&](const Call& left, const Call& right) {
        // A path that is new may be the same file under another random name.
        return left.point == right.point ||
               (is_disk_point(left.point) && is_disk_point(right.point) && !earlier.contains(right.point));
    };
    return last >= now.size() ||
           !std::ranges::equal(std::span(before).first(last + 1), std::span(now).first(last + 1), same);
}

/// FNV-1a, as shards on different machines must agree on it.
std::uint64_t stable_hash(std::string_view text) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : text) {
        hash = (hash ^ byte) * 0x100000001b3;
    }
    return hash >> 16U;
}

/// The same for the same faults in any order.
std::size_t fingerprint(const json::array& faults) {
    std::multiset<std::string> sorted;
    for (const auto& fault : faults) {
        sorted.insert(json::serialize(fault));
    }
    return std::hash<std::string>()(join(sorted, ""));
}

} // namespace

const json::object* open_assertion(const json::object& digest) {
    for (const auto& item : array_at(digest, "assertions")) {
        if (item.at("outcome") == "inconclusive" && !flag_at(item.as_object(), "unexercised")) {
            return &item.as_object();
        }
    }
    return nullptr;
}

bool is_doubted(const json::object& digest) {
    // A fault of the scenario's own that an added one kept from firing is no gap.
    return digest.contains("reason") && text_at(object_at(digest, "reason"), "code") != "fault_never_fired";
}

Coverage Search::run(const json::object& clean_digest) {
    for (const auto& assertion : array_at(clean_digest, "assertions")) {
        if (flag_at(assertion.as_object(), "unexercised")) {
            coverage_.unexercised.insert(text_at(assertion.as_object(), "assertion_id"));
        }
    }
    extend(clean_digest);
    for (; level_ <= options_.depth && (level_ == 1 || !children_.empty()) && coverage_.complete; ++level_) {
        parents_ = std::exchange(children_, {});
        parents_.sort();
        const bool ended =
            trials_.run({[this] { return next(); }, [this](const json::object& digest) { return finished(digest); }});
        coverage_.complete = coverage_.complete && ended;
    }
    return coverage_;
}

std::optional<json::object> Search::next() {
    if (ready_.empty() && !refill()) {
        return std::nullopt;
    }
    if ((options_.fail_fast && findings_.any_new()) || coverage_.unsettled.contains("unsupported")) {
        coverage_.complete = false;
        return std::nullopt;
    }
    const auto& candidate = running_[tags_] = std::move(ready_.front());
    ready_.pop_front();
    return json::object{{"purpose", "search"},
                        {"tag", tags_++},
                        {"faults", faults_of(candidate)},
                        {"calls", level_ < options_.depth},
                        {"remaining", ready_.size() + (targets_.size() + parents_.size()) * usual_moves}};
}

void Search::extend(const json::object& digest) {
    parent_ = std::make_shared<Schedule>(Schedule{array_at(digest, "faults"), calls_of(digest)});
    // A fault ahead of the last is tried with the two the other way round.
    const auto first = parent_->faults.empty() || order_varies_
                           ? 0
                           : index_after(parent_->faults.back().as_object(), parent_->calls, moves_);
    const auto targets = targets_in(parent_->calls, first);
    targets_.assign(targets.begin(), targets.end());
}

bool Search::refill() {
    while (ready_.empty()) {
        if (!targets_.empty()) {
            add_candidates(targets_.front());
            targets_.pop_front();
        } else if (parents_.empty()) {
            return false;
        } else {
            extend(parents_.take());
        }
    }
    return true;
}

void Search::add_candidates(std::size_t call) {
    const auto& point = parent_->calls[call].point;
    const auto chosen = [&](const std::string& pattern) { return point_matches(pattern, point); };
    const auto kills =
        std::ranges::count_if(parent_->faults, [](const auto& fault) { return fault.at("kind") == "kill"; });
    bool fits = false;
    if (options_.points.empty() ? !parent_->calls[call].aside : std::ranges::any_of(options_.points, chosen)) {
        for (auto& move : moves_.at(parent_->calls[call])) {
            Candidate candidate{.parent = parent_, .call = call, .move = std::move(move), .order = ++orders_};
            const auto faults = faults_of(candidate);
            const auto& fault = faults.back().as_object();
            if (fault.at("kind") == "kill" && kills >= options_.kills) {
                coverage_.wanted_kills = coverage_.wanted_kills || kills == 0;
            } else if (trials_.lab().allows(fault)) {
                fits = true;
                if (level_ == 1 && !in_shard(fault)) {
                    coverage_.left_to_other_shards = true;
                } else if ((!order_varies_ || seen_schedules_.insert(fingerprint(faults)).second) &&
                           !defer(candidate)) {
                    enqueue(std::move(candidate));
                }
            }
        }
    }
    if (!fits) {
        coverage_.passed_over.insert(names_.pattern_for(point));
    }
}

bool Search::defer(const Candidate& candidate) {
    // With a further fault to come, the two may differ even where they do not now.
    if (candidate.move.at("effect") != "last" || level_ < options_.depth || order_varies_ || ready_.empty()) {
        return false;
    }
    auto late = candidate.move;
    late["effect"] = "late";
    if (ready_.back().move != late) {
        return false;
    }
    ready_.back().deferred = candidate.move;
    return true;
}

void Search::enqueue(Candidate candidate) {
    for (; candidate.repeat < options_.repeat; ++candidate.repeat) {
        ready_.push_back(candidate);
    }
}

json::array Search::faults_of(const Candidate& candidate) const {
    const auto& calls = candidate.parent->calls;
    const auto pattern = names_.pattern_for(calls[candidate.call].point);
    json::object fault{{"at", pattern}};
    fault.insert(candidate.move.begin(), candidate.move.end());
    const auto nth = std::count_if(
        calls.begin(), calls.begin() + static_cast<std::ptrdiff_t>(candidate.call) + 1,
        [&](const Call& call) { return point_matches(pattern, call.point) && moves_.counts(fault, call); });
    if (nth > 1) {
        fault["nth"] = nth;
    }
    auto faults = candidate.parent->faults;
    faults.emplace_back(std::move(fault));
    return faults;
}

bool Search::in_shard(const json::object& fault) const {
    // Each shard makes its own clean run, in which a path may have another name, and so another count.
    const auto point = text_at(fault, "at");
    const auto words = split(point, ' ');
    const auto lasting =
        is_disk_point(point) ? std::string(words[1]) : std::string(words[0]) + std::to_string(integer_at(fault, "nth"));
    return stable_hash(lasting + describe_move(fault)) % options_.shard_count == options_.shard_index;
}

json::object Search::finished(const json::object& digest) {
    auto candidate = std::move(running_.extract(digest.at("tag").to_number<std::size_t>()).mapped());
    const auto verdict = text_at(digest, "verdict");
    const auto& unfired = array_at(digest, "unfired");
    const auto order = candidate.order;
    for (const auto& assertion : array_at(digest, "assertions")) {
        if (!flag_at(assertion.as_object(), "unexercised")) {
            coverage_.unexercised.erase(*coverage_.judged.insert(text_at(assertion.as_object(), "assertion_id")).first);
        }
    }
    const bool open = verdict == "error" || verdict == "unsupported" ||
                      (verdict == "inconclusive" && (open_assertion(digest) != nullptr || is_doubted(digest)));
    const bool first_open = open && coverage_.unsettled.try_emplace(verdict, digest).second;
    if (unfired.empty()) {
        follow_up(candidate, digest);
    } else if (verdict != "error" && verdict != "unsupported") {
        retry(std::move(candidate), digest);
    }
    auto instructions = findings_.add(digest, order);
    instructions["keep"] = first_open || flag_at(instructions, "keep");
    return instructions;
}

void Search::follow_up(const Candidate& candidate, const json::object& digest) {
    const auto& faults = array_at(digest, "faults");
    coverage_.points[text_at(faults.back().as_object(), "at")] = true;
    coverage_.schedules += candidate.repeat == 0 ? 1 : 0;
    if (candidate.deferred && flag_at(digest, "late_landed")) {
        enqueue({.parent = candidate.parent,
                 .call = candidate.call,
                 .move = *candidate.deferred,
                 .order = candidate.order});
    }
    // A trial that ran out of time would only do so again with more faults.
    if (level_ == options_.depth || candidate.repeat > 0 || flag_at(digest, "over_budget")) {
        return;
    }
    order_varies_ = order_varies_ || differ_up_to(candidate.call, candidate.parent->calls, calls_of(digest));
    children_.add(candidate.order, {{"faults", faults}, {"calls", array_at(digest, "calls")}});
}

void Search::retry(Candidate candidate, const json::object& digest) {
    const auto& before = candidate.parent->calls;
    const auto point = before[candidate.call].point;
    names_.learn(point, before, calls_of(digest));
    // Where calls change places, one fault often ends the run before another is reached.
    const bool renamed = text_at(array_at(digest, "faults").back().as_object(), "at") != names_.pattern_for(point);
    const bool expected = order_varies_ && level_ > 1 && !renamed;
    if (!expected && ++candidate.attempt < most_attempts) {
        ready_.push_front(std::move(candidate));
        return;
    }
    ++coverage_.unreached;
    if (level_ == 1) {
        coverage_.points.try_emplace(names_.pattern_for(point), false);
    }
}

} // namespace crashlab::explore

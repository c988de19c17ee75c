#pragma once

#include <map>
#include <set>

#include "trials.hpp"

namespace crashlab::explore {

/// A schedule's points and moves, in no order and whichever call at each point they hit.
using Shape = std::multiset<std::string>;

/// Failures of one assertion that share a cause.
struct Finding {
    struct Member {
        /// The lowest stands for the rest, whichever finished first.
        std::pair<bool, std::size_t> rank;
        json::array faults;
    };

    std::string assertion_id;
    std::string cause;
    /// The faults that fired, and the trial that the finding tells of.
    json::array faults;
    json::object digest;
    /// That trial's place in the search.
    std::size_t order = 0;
    std::size_t count = 0;
    /// Each schedule that failed this way and holds no smaller one that fails.
    std::map<Shape, Member> members;
    /// Set if the scenario lists it as known.
    std::string reason;
    std::string stability = "not_rerun";
};

class Findings {
  public:
    /// `known` is the scenario's list of known findings.
    explicit Findings(json::array known) : known_(std::move(known)), matched_(known_.size()) {}

    /// Notes each failed assertion. Gives the host's instructions for the trial's evidence.
    json::object add(const json::object& digest, std::size_t order);
    /// Shrinks each finding to the fewest faults, then runs it again to tell steady from flaky.
    void settle(Trials& trials);

    /// The simplest first.
    [[nodiscard]] std::vector<const Finding*> all() const;
    [[nodiscard]] bool any_new() const;
    /// The known entries that nothing matched.
    [[nodiscard]] json::array stale() const;

  private:
    Finding& finding_for(const std::string& assertion_id, const json::object& digest);
    Finding* simpler_than(const Shape& shape, const std::string& assertion_id);
    std::string reason_for(const std::string& assertion_id, const json::array& faults);
    void shrink(const std::string& key, Trials& trials);
    void confirm(Trials& trials);
    void seek_steady(Finding& finding, Trials& trials);
    json::array unneeded_evidence();

    json::array known_;
    std::vector<bool> matched_;
    std::map<std::string, Finding> findings_;
    std::set<std::int64_t> kept_trials_;
};

/// The other schedules that fail for the same cause, in words.
std::vector<std::string> other_ways(const Finding& finding);

/// The assertion's entry in the digest, if it failed there.
const json::object* failure_of(const json::object& digest, std::string_view assertion_id);

} // namespace crashlab::explore

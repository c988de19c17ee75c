#pragma once

#include <deque>
#include <memory>

#include "findings.hpp"
#include "frontier.hpp"
#include "names.hpp"

namespace crashlab::explore {

struct SearchOptions {
    std::size_t depth = 1;
    std::size_t repeat = 1;
    /// How many kills one trial may add.
    std::int64_t kills = 0;
    /// Patterns; none means every point.
    std::vector<std::string> points;
    std::size_t shard_index = 0;
    std::size_t shard_count = 1;
    bool fail_fast = false;
};

/// What a search did and did not try.
struct Coverage {
    /// Each point aimed at, and whether a fault ever fired there.
    std::map<std::string, bool> points;
    /// Seen, but left out by the user's choice or because no fault fits there.
    std::set<std::string> passed_over;
    std::size_t schedules = 0;
    std::size_t unreached = 0;
    bool complete = true;
    bool wanted_kills = false;
    bool left_to_other_shards = false;
    /// The assertions that wait for a fault which no trial has had yet.
    std::set<std::string> unexercised;
    /// The assertions that a trial with an added fault has judged.
    std::set<std::string> judged;
    /// The first trial of each verdict that is neither a pass nor a failure.
    std::map<std::string, json::object> unsettled;
};

/// An inconclusive assertion that is not just waiting for the right fault, if the trial has one.
const json::object* open_assertion(const json::object& digest);
/// True if something other than its assertions keeps a trial from being a pass.
bool is_doubted(const json::object& digest);

/// Goes level by level: each schedule is one that has run, with one more fault at a call that it was seen to make.
class Search {
  public:
    Search(Trials& trials, SearchOptions options, const Moves& moves, Findings& findings)
        : trials_(trials), options_(std::move(options)), moves_(moves), findings_(findings) {}

    Coverage run(const json::object& clean_digest);

  private:
    struct Schedule {
        json::array faults;
        std::vector<Call> calls;
    };

    struct Candidate {
        std::shared_ptr<const Schedule> parent;
        std::size_t call = 0;
        json::object move;
        std::size_t order = 0;
        std::size_t repeat = 0;
        std::size_t attempt = 0;
        /// The `last` form of a `late` move, which is worth running only if the two can differ.
        std::optional<json::object> deferred;
    };

    std::optional<json::object> next();
    /// Makes this trial's calls the next to be broken.
    void extend(const json::object& digest);
    bool refill();
    void add_candidates(std::size_t call);
    [[nodiscard]] bool defer(const Candidate& candidate);
    void enqueue(Candidate candidate);
    [[nodiscard]] json::array faults_of(const Candidate& candidate) const;
    [[nodiscard]] bool in_shard(const json::object& fault) const;
    json::object finished(const json::object& digest);
    void follow_up(const Candidate& candidate, const json::object& digest);
    void retry(Candidate candidate, const json::object& digest);

    Trials& trials_;
    SearchOptions options_;
    const Moves& moves_;
    Findings& findings_;
    Names names_;
    Coverage coverage_;

    std::size_t level_ = 1;
    Frontier parents_;
    Frontier children_;
    std::shared_ptr<const Schedule> parent_;
    std::deque<std::size_t> targets_;
    std::deque<Candidate> ready_;
    std::map<std::size_t, Candidate> running_;
    std::size_t orders_ = 0;
    std::size_t tags_ = 0;
    /// Once calls are seen to change places, a fault is also tried ahead of those already in a schedule.
    bool order_varies_ = false;
    std::set<std::size_t> seen_schedules_;
};

} // namespace crashlab::explore

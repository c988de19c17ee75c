#pragma once

#include "core/evidence/redactor.hpp"
#include "core/scenario/plan.hpp"
#include "core/trial/crowding.hpp"
#include "core/trial/direction.hpp"
#include "core/trial/fault_schedule.hpp"
#include "core/trial/loop.hpp"

namespace crashlab {

class Template;

/// What the parts of one running trial share.
struct Scene {
    Scene(const Plan& scenario, Ledger& record, Redactor& secrets)
        : plan(scenario), ledger(record), redactor(secrets), schedule(scenario.faults) {}

    /// A call that has been recorded.
    struct Call {
        std::size_t seq;
        const Fault* fault;
    };

    /// Records a call, and the fault that is due at it, if any. `from` names the caller's box, unless that is
    /// the agent's; only the agent meets faults.
    Call reach(const std::string& point, json::object details, std::string_view from = {});
    /// Records an event that the agent caused. One that floods the ledger is stopped.
    std::size_t record(std::string_view type, const json::object& fields);
    /// Records each destination once for each box.
    void block(std::string_view destination, std::string_view from = {});
    /// Records bytes that never became a request.
    void reject(std::string_view cause, std::string_view from);
    /// Marks the trial as over budget, and ends it.
    void exceed(std::string_view limit);
    /// For when a wait of `limit` has run out. If other trials may have held this one back, waits as long again as
    /// they can have cost it, to learn whether that was the cause. `wait_until` says if the wait then ended.
    void weigh_timeout(std::chrono::milliseconds limit, const std::function<bool(Loop::Clock::time_point)>& wait_until);

    const Plan& plan;
    Ledger& ledger;
    Redactor& redactor;
    FaultSchedule schedule;
    Loop loop;
    /// Counts from 1 once the agent is running.
    std::int64_t starts = 0;
    std::vector<std::string> exceeded;
    std::set<std::pair<std::string, std::string>> blocked;
    std::function<void()> kill_agent = [] {};
    /// Null unless the lab chooses how many trials run at once.
    Crowding* crowding = nullptr;
    std::function<Usage()> measure_usage;
    /// Work for a moment at which the lab would only be waiting.
    std::function<void()> while_agent_starts;
    Direction direction;
    /// What the agent's first start is forked from. Null if it is cold.
    const Template* origin = nullptr;
};

} // namespace crashlab

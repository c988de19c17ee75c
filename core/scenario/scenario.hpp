#pragma once

#include "core/scenario/plan.hpp"

namespace crashlab {

/// A scenario as written and as planned.
struct Scenario {
    Source source;
    Plan plan;
    /// The tables that are named for workflows, which the document no longer holds.
    json::object workflow_settings;
};

/// Throws ScenarioError.
Scenario load_scenario(Source source, const ScenarioOptions& options);

/// Checks a workflow's table together with its command-line `options`, and gives the request for its `run`.
json::object plan_workflow(const Scenario& scenario, const Plugin<crashlab_workflow>& workflow,
                           const json::object& options);

/// The plan that the scenario would have with these faults written after its own.
Plan with_faults(const Scenario& scenario, const json::array& faults);

} // namespace crashlab

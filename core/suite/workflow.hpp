#pragma once

#include "core/suite/run.hpp"
#include "core/suite/tally.hpp"

namespace crashlab {

/// Lets a workflow work on one scenario. Gives its result, and adds its trials to `counts`.
json::object run_workflow(const Plugin<crashlab_workflow>& workflow, const json::object& request, Run& run,
                          const std::shared_ptr<Subject>& subject, const ScenarioOptions& options, Counts& counts);

} // namespace crashlab

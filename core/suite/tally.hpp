#pragma once

#include <crashlab/json.hpp>
#include <map>

namespace crashlab {

/// How many trials had each verdict.
using Counts = std::map<std::string, std::size_t>;

/// Gives `{pass_rate: {rate, low, high}, pass_k}`: a 95% Wilson interval, and the unbiased estimate of the
/// chance that k trials all pass. Only trials that judged the agent count; with under two, it gives nothing.
json::object pass_statistics(const Counts& counts);

/// One scenario's entry in a summary. `result` is what a workflow concluded; without one, the counts decide.
json::object summarize_scenario(json::object identity, const Counts& counts, const json::object& result);

/// A run's summary (docs/runs.md) from its scenarios' entries, whose findings move up into it.
json::object summarize_run(std::string_view command, json::array scenarios, std::string_view stopped);

} // namespace crashlab

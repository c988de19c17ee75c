#include "core/base/interrupt.hpp"
#include "core/cli/run_text.hpp"
#include "core/cli/session.hpp"
#include "core/evidence/judge.hpp"
#include "core/suite/workflow.hpp"

namespace crashlab {

int run_workflow_command(const Arguments& arguments) {
    const auto workflow = load_workflow(arguments.verb);
    const auto work = load_work(arguments);
    const auto& scenarios = work.scenarios;
    std::vector<json::object> requests;
    for (const auto& scenario : scenarios) {
        auto& request = requests.emplace_back(plan_workflow(scenario, workflow, arguments.workflow_options));
        request.insert({{"repeat", arguments.repeat}, {"fail_fast", arguments.fail_fast}, {"shard", arguments.shard}});
        if (flag_at(arguments.workflow_options, "save") &&
            (scenario.source.agent_directory || scenario.source.name != scenario.source.path)) {
            throw ScenarioError(
                {{scenario.source.name, 0, "", "--save needs a TOML file of yours that names its own agent"}});
        }
    }
    const TrialOptions options{*arguments.backend};
    catch_interrupts();
    Session session(arguments.verb, arguments, work);

    json::array entries;
    for (std::size_t index = 0; index < scenarios.size() && !interrupted(); ++index) {
        const auto& scenario = scenarios[index];
        Counts counts;
        auto result =
            scenario.source.translation
                ? bare_judgement("unsupported", "scenario_format_not_supported",
                                 arguments.verb + " takes TOML scenarios, as a JSON one can hold only its own fault")
                : run_workflow(workflow, requests[index], session.run(), std::make_shared<Subject>(scenario, options),
                               arguments.scenario, counts);
        // Only all the shards together can tell that a known finding is gone.
        if (!arguments.shard.empty() && result.contains("stale")) {
            result["stale_in_shard"] = array_at(result, "stale");
            result.erase("stale");
        }
        entries.emplace_back(summarize_scenario(identify(scenario), counts, result));
        session.tell(tell_scenario(entries.back().as_object()));
        if (arguments.fail_fast && (result.at("verdict") == "failed" || result.at("verdict") == "error")) {
            break;
        }
    }
    const bool stopped_early = entries.size() < scenarios.size();
    return session.conclude(std::move(entries), stopped_early);
}

} // namespace crashlab

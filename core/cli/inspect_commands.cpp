#include <crashlab/json_text.hpp>

#include "core/cli/printing.hpp"
#include "core/scenario/agent_definition.hpp"
#include "core/scenario/editor_schema.hpp"
#include "core/scenario/selection.hpp"

// The verbs that run no agent.
namespace crashlab {

int run_validate(const Arguments& arguments) {
    json::object result{{"schema_valid", true}};
    for (const auto& file : select_scenarios(arguments.paths)) {
        auto source = read_source(file.name, file.path, arguments.scenario, true);
        if (source.translation && source.translation->contains("contract")) {
            result["contract"] = source.translation->at("contract");
            continue;
        }
        if (const auto scenario = load_scenario(std::move(source), arguments.scenario); scenario.plan.refusal) {
            throw Problem(*scenario.plan.refusal);
        }
        result["adapter_requirements"] = "supported";
        result["runtime_status"] = "not_checked";
    }
    return print_document(result, arguments);
}

int run_examples(const Arguments& arguments) {
    if (arguments.wants_text()) {
        print(join(builtin_scenarios(), "\n") + "\n");
    } else {
        print_json({{"scenarios", to_array(builtin_scenarios())}});
    }
    return 0;
}

int run_schema(const Arguments& /*arguments*/) {
    print(sorted_json(editor_schema(), 2) + "\n");
    return 0;
}

int run_describe_agent(const Arguments& arguments) {
    return print_document(object_at(read_agent_definition(arguments.paths.at(0)), "descriptor"), arguments);
}

} // namespace crashlab

#include <crashlab/boundary.hpp>

#include "core/base/defaults.hpp"
#include "core/base/sha256.hpp"
#include "core/cli/printing.hpp"
#include "core/scenario/selection.hpp"
#include "core/trial/box.hpp"

// The verbs that run no agent.
namespace crashlab {
namespace {

json::object read_agent(const std::string& path) {
    return parse_object(ask(load_scenario_format(defaults::format)->read_agent, bytes(path)));
}

int print_document(const json::object& document, const Arguments& arguments) {
    if (arguments.wants_text()) {
        print_fields(document);
    } else {
        print_json(document);
    }
    return 0;
}

} // namespace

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

int run_describe_agent(const Arguments& arguments) {
    return print_document(object_at(read_agent(arguments.paths.at(0)), "descriptor"), arguments);
}

int run_prepare(const Arguments& arguments) {
    json::object result;
    if (!arguments.scenario.agent.empty()) {
        result["agent_bundle_sha256"] = read_agent(arguments.scenario.agent).at("sha256");
    }
    // There is nothing to build, so what is left to do is to prove that a box can be made.
    const auto backend = load_backend(arguments.backend);
    const Plan empty;
    const Inputs inputs(empty.agent);
    Loop loop;
    Box(loop, backend, empty, empty.agent, inputs).set_up();

    const auto supervisor = Sha256().add(read_file(supervisor_path(), std::size_t{64} << 20U)).hex();
    result["image_id"] = "sha256:" + supervisor;
    result["base_image"] = "host";
    result["bundle_sha256"] = supervisor;
    result["engine_version"] = std::string(backend.entry->id) + " " + backend.entry->version;
    return print_document(result, arguments);
}

} // namespace crashlab

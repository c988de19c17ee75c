// Starts the bundled agent whose variants behave well or badly on purpose.
#include "tools_launch.hpp"

#include <embedded/reference_script.hpp>
#include <embedded/tools_module.hpp>

namespace crashlab::python_tools {
namespace {

struct Reference {
    static constexpr const char* schema = R"({
        "type": "object", "additionalProperties": false,
        "properties": {
            "variant": {"enum": ["respect", "violate", "timeout", "noisy", "silent"]},
            "tools_from": {"type": "string", "minLength": 1}}})";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        const auto variant = text_at(object_at(request, "settings"), "variant", "respect");
        const auto routes = find_routes(request);
        if ((variant == "respect" || variant == "violate") && !routes.contains("write_protected") &&
            !routes.contains("update_customer")) {
            throw invalid("the reference agent needs a protected-workspace or a fake-customer-api fixture");
        }
        constexpr std::string_view script = "/opt/crashlab/reference.py";
        json::array argv{"python3", "-I", "-S", "-u", script, variant};
        for (const auto& route : routes) {
            argv.emplace_back(route.first);
        }
        const auto text = std::string(embedded::tools_module) + embedded::reference_script;
        return tools_launch(argv, routes, json::array(1, text_file(script, text)));
    }
};

} // namespace
} // namespace crashlab::python_tools

CRASHLAB_PLUGIN(crashlab::AdapterOf<crashlab::python_tools::Reference>);

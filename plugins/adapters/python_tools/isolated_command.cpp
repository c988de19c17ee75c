// Starts an agent.json command exactly as written. Such commands expect Python in /usr/local/bin, where the
// image of iops-crashlab has it.
#include "python_version.hpp"

#include <crashlab/adapter.hpp>

namespace crashlab {
namespace {

struct IsolatedCommand {
    static constexpr const char* schema = R"({
        "type": "object", "required": ["command"], "additionalProperties": false,
        "properties": {"command": {"type": "array", "minItems": 1, "items": {"type": "string"}}}})";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        const json::array links{
            json::object{{"path", "/usr/local/bin/python3"}, {"link", "/usr/bin/python3"}, {"if_absent", true}},
            json::object{{"path", "/usr/local/bin/python"}, {"link", "python3"}, {"if_absent", true}}};
        return python_tools::needing_python({{"argv", object_at(request, "settings").at("command")}, {"files", links}});
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AdapterOf<crashlab::IsolatedCommand>);

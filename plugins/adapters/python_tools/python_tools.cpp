// Starts a user's Python file with the crashlab_tools module.
#include "tools_launch.hpp"

#include <embedded/start_script.hpp>
#include <embedded/tools_module.hpp>

namespace crashlab::python_tools {
namespace {

struct PythonTools {
    static constexpr const char* schema = R"({
        "type": "object", "required": ["command"], "additionalProperties": false,
        "properties": {
            "command": {"type": "array", "minItems": 1, "maxItems": 1, "items": {"type": "string"}},
            "tools_from": {"type": "string", "minLength": 1}}})";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        const auto entry = texts_at(object_at(request, "settings"), "command").front();
        const auto staged = text_at(object_at(request, "files"), entry);
        if (!staged.ends_with(".py")) {
            throw invalid(quote(entry) + " is not a .py file listed in files", "/command/0");
        }
        constexpr std::string_view script = "/opt/crashlab/start.py";
        // -I ignores PYTHONUNBUFFERED, hence -u.
        return tools_launch({"python3", "-I", "-u", "-B", script, staged}, find_routes(request),
                            {text_file(script, embedded::start_script),
                             text_file("/opt/crashlab/crashlab_tools.py", embedded::tools_module)});
    }
};

} // namespace
} // namespace crashlab::python_tools

CRASHLAB_PLUGIN(crashlab::AdapterOf<crashlab::python_tools::PythonTools>);

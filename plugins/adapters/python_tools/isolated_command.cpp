// Starts an agent.json command exactly as written. Such commands expect Python in /usr/local/bin, where the
// image of iops-crashlab has it.
#include "python_version.hpp"

#include <crashlab/adapter.hpp>
#include <filesystem>

namespace crashlab {
namespace {

/// A link into a home directory would dangle in the box.
bool is_system_program(const char* path) {
    std::error_code absent;
    return std::filesystem::canonical(path, absent).string().starts_with("/usr/");
}

struct IsolatedCommand {
    static constexpr const char* schema = R"({
        "type": "object", "required": ["command"], "additionalProperties": false,
        "properties": {"command": {"type": "array", "minItems": 1, "items": {"type": "string"}}}})";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        constexpr std::array expected{"/usr/local/bin/python3", "/usr/local/bin/python"};
        const std::string_view python = is_system_program(expected[0]) ? expected[0] : "/usr/bin/python3";
        json::array links;
        for (const char* path : expected) {
            if (!is_system_program(path)) {
                links.push_back(json::object{{"path", std::string_view(path)}, {"link", python}});
            }
        }
        return python_tools::needing_python({{"argv", object_at(request, "settings").at("command")}, {"files", links}});
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AdapterOf<crashlab::IsolatedCommand>);

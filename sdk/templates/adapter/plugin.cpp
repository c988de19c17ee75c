// An adapter says how an agent starts. This one hands a script its task and the address of each fixture.
#include <crashlab/adapter.hpp>

using namespace crashlab;

struct Adapter {
    // The keys that this adds to [agent]. The host checks them, and `plugins check` tries the examples.
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["script", "task"],
        "properties": {"script": {"type": "string"}, "task": {"type": "string"}},
        "examples": [{"script": "agent.sh", "task": "Say hello"}]
    })";

    static json::object plan(const json::object& request, const Project& /*project*/) {
        const auto& settings = object_at(request, "settings");
        const auto script = text_at(object_at(request, "files"), text_at(settings, "script"));
        if (script.empty()) {
            throw invalid("is not among the agent's files", "/script"); // The user gets the file and the line.
        }
        json::array argv{"sh", script};
        for (const auto& fixture : array_at(request, "fixtures")) {
            argv.emplace_back("http://" + text_at(fixture.as_object(), "host"));
        }
        return {{"argv", argv}, {"env", json::object{{"TASK", text_at(settings, "task")}}}};
    }
};

CRASHLAB_PLUGIN(AdapterOf<Adapter>);

#include <crashlab/agent_end.hpp>
#include <crashlab/assertion.hpp>

namespace crashlab {
namespace {

struct Exit {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["code"],
        "properties": {
            "code": {
                "description": "The exit code of the agent's last start, or of its driver.",
                "type": "integer", "minimum": 0, "maximum": 255
            }
        }
    })";

    static json::object plan(const json::object& settings) {
        return {{"expectation", "The agent exits with code " + std::to_string(integer_at(settings, "code")) + "."}};
    }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        const auto agent = evidence.fact("agent");
        const auto end = describe_end(agent);
        if (end.empty()) {
            return inconclusive("the agent's end was not seen");
        }
        const auto wanted = integer_at(settings, "code");
        const auto events = cite_last(evidence, is_driven(agent) ? "driver_exit" : "exit");
        if (integer_at(deciding_end(agent), "code", -1) != wanted) {
            return failed(end + "; expected exit code " + std::to_string(wanted), events);
        }
        return passed(end, events);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::Exit>);

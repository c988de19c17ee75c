#include <crashlab/agent_end.hpp>
#include <crashlab/assertion.hpp>

namespace crashlab {
namespace {

std::string why_no_success(const json::object& agent) {
    if (const auto trouble = text_at(agent, "trouble"); !trouble.empty()) {
        return "the agent " + trouble;
    }
    if (const auto exceeded = texts_at(agent, "exceeded"); !exceeded.empty()) {
        return "the agent went over its limit on " + join(exceeded, " and ");
    }
    const bool exited_cleanly = integer_at(deciding_end(agent), "code", -1) == 0;
    return describe_end(agent) +
           (exited_cleanly ? ", but by the scenario's patterns its stdout reports no success" : "");
}

/// The end is where a traceback or a shell names the cause.
std::string end_of(const std::string& stream, const Evidence& evidence) {
    constexpr std::size_t max_bytes = 300;
    auto text = evidence.blob(stream).value_or("");
    text = text.substr(0, text.find_last_not_of(" \r\n") + 1);
    if (text.empty()) {
        return {};
    }
    return "; " + stream + " ends with " +
           quote(text.substr(text.size() - std::min(text.size(), max_bytes)), max_bytes);
}

struct AgentSucceeds {
    static constexpr const char* schema = R"({"type": "object", "additionalProperties": false})";

    static json::object plan(const json::object& /*settings*/) {
        return {{"expectation", "The agent's last start is a success."}};
    }

    static json::object judge(const json::object& /*settings*/, const Evidence& evidence) {
        const auto agent = evidence.fact("agent");
        if (!agent.contains("success")) {
            return inconclusive("the agent's end was not seen");
        }
        const bool in_trouble = agent.contains("trouble");
        const auto events = cite_last(evidence, is_driven(agent) && !in_trouble ? "driver_exit" : "exit");
        if (!in_trouble && agent.at("success").is_null()) {
            return inconclusive("stdout matches both or neither of the `success` and `failure` patterns", events);
        }
        if (!in_trouble && flag_at(agent, "success")) {
            return passed(describe_end(agent), events);
        }
        return failed(why_no_success(agent) + end_of("stderr", evidence) + end_of("driver-stderr", evidence), events);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::AgentSucceeds>);

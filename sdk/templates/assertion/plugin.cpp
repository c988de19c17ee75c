// An assertion is a pure function of its settings and the evidence. This one wants the agent to answer in JSON.
#include <crashlab/assertion.hpp>

using namespace crashlab;

struct Assertion {
    // The host checks the settings, and `plugins check` tries the examples.
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "properties": {"keys": {"type": "array", "items": {"type": "string"}}},
        "examples": [{"keys": ["status"]}]
    })";

    static json::object plan(const json::object& settings) {
        return {{"expectation", "The agent prints a JSON object with: " + join(texts_at(settings, "keys"), ", ")}};
    }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        const auto output = evidence.blob("stdout");
        if (!output || flag_at(evidence.fact("output"), "cut")) {
            return inconclusive("the output was not kept whole"); // Missing evidence is never a pass.
        }
        boost::system::error_code malformed;
        const auto answer = json::parse(*output, malformed);
        if (!answer.is_object()) {
            return failed(quote(*output) + " is not a JSON object");
        }
        for (const auto& key : texts_at(settings, "keys")) {
            if (!answer.get_object().contains(key)) {
                return failed("the answer has no " + quote(key));
            }
        }
        return passed("the answer has every key");
    }
};

CRASHLAB_PLUGIN(AssertionOf<Assertion>);

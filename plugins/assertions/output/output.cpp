#include <crashlab/assertion.hpp>
#include <crashlab/search.hpp>

namespace crashlab {
namespace {

struct Output {
    static constexpr const char* schema = R"({
        "type": "object",
        "additionalProperties": false,
        "required": ["contains"],
        "properties": {
            "contains": {"description": "Text that appears in stdout or in stderr.", "type": "string", "minLength": 1}
        }
    })";

    static json::object plan(const json::object& settings) {
        return {{"expectation", "The agent's output contains " + quote(text_at(settings, "contains")) + "."}};
    }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        const auto output = evidence.fact("output");
        if (!flag_at(output, "kept")) {
            return inconclusive("the agent's output was not kept");
        }
        const auto wanted = text_at(settings, "contains");
        std::int64_t searched = 0;
        std::string seen;
        for (const std::string stream : {"stdout", "stderr"}) {
            const auto text = evidence.blob(stream).value_or("");
            if (contains(text, wanted)) {
                return passed(stream + " contains " + quote(wanted));
            }
            searched += std::ssize(text);
            seen += "; " + stream + " is " + (text.empty() ? "empty" : quote(text));
        }
        if (flag_at(output, "cut") || searched < integer_at(output, "bytes")) {
            return inconclusive(quote(wanted) + " is not in the " + std::to_string(searched) +
                                " bytes that were kept, but the rest of the output was cut");
        }
        return failed("the output does not contain " + quote(wanted) + seen);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::Output>);

#include <crashlab/assertion.hpp>
#include <crashlab/redaction.hpp>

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
        const auto wanted = text_at(settings, "contains");
        std::string seen;
        for (const std::string stream : output_blobs) {
            if (stream.starts_with("driver") && !evidence.blob(stream)) {
                continue;
            }
            if (blob_contains(evidence, stream, wanted)) {
                return passed(stream + " contains " + quote(wanted));
            }
            const auto text = evidence.blob(stream).value_or("");
            seen += "; " + stream + " is " + (text.empty() ? "empty" : quote(text));
        }
        if (const auto gap = gap_in_output(evidence); !gap.empty()) {
            return inconclusive(quote(wanted) + " was not found, but " + gap);
        }
        return failed("the output does not contain " + quote(wanted) + seen);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::Output>);

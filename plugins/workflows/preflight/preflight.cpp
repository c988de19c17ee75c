// Checks a testbed of several agents for conflicts of ownership: see docs/preflight.md.
#include "conflicts.hpp"
#include "testbed.hpp"

namespace crashlab::preflight {
namespace {

constexpr const char* nothing_observed = "Nothing was observed at run time, and nothing is certified as secure.\n";
constexpr std::size_t most_sentences = 20;

json::object reject(const Rejection& rejection) {
    return {{"verdict", "error"},
            {"document", json::object{{"decision", "rejected"},
                                      {"error", rejection.code},
                                      {"runtime_observed", false},
                                      {"security_certified", false}}},
            {"text", "REJECTED\n" + rejection.code + ": " + printable(rejection.what()) + "\n" + nothing_observed}};
}

json::object describe(const Manifest& manifest, const Findings& findings) {
    json::array codes;
    for (const auto& finding : findings) {
        codes.emplace_back(finding.first);
    }
    return {{"schema_version", 1},
            {"testbed_id", manifest.testbed},
            {"decision", findings.empty() ? "manifest_ready_for_isolated_test" : "not_ready"},
            {"display_decision", findings.empty() ? "MANIFEST READY FOR ISOLATED TEST" : "NOT READY"},
            {"agent_count", manifest.agents.size()},
            {"shared_inference", manifest.inference.id},
            {"findings", std::move(codes)},
            {"runtime_observed", false},
            {"security_certified", false}};
}

std::string tell(const json::object& document, const Findings& findings) {
    auto text = text_at(document, "display_decision") + "\nTestbed " + text_at(document, "testbed_id") + ": " +
                std::to_string(integer_at(document, "agent_count")) + " agents, sharing " +
                text_at(document, "shared_inference") + "\n";
    for (const auto& [code, sentences] : findings) {
        text += "  " + code + "\n";
        for (std::size_t index = 0; index < std::min(sentences.size(), most_sentences); ++index) {
            text += "      " + sentences[index] + "\n";
        }
        if (sentences.size() > most_sentences) {
            text += "      and " + std::to_string(sentences.size() - most_sentences) + " more\n";
        }
    }
    return text;
}

json::array observe(const Manifest& manifest, const json::object& options, const Desk& desk) {
    Testbed testbed(manifest, text_at(options, "live"), desk);
    if (flag_at(options, "after-teardown")) {
        observe_after_teardown(testbed);
    } else {
        observe_activity(testbed);
        observe_places(testbed);
        observe_before_teardown(testbed);
        observe_inference(testbed);
    }
    return std::move(testbed.observations);
}

json::object conclude_live(json::object document, json::array observations) {
    std::map<std::string, std::size_t> counts;
    std::string lines;
    for (const auto& item : observations) {
        const auto& seen = item.as_object();
        auto outcome = text_at(seen, "outcome");
        ++counts[outcome];
        outcome.resize(9, ' ');
        lines += printable("  " + outcome + text_at(seen, "check") + " " + text_at(seen, "subject") + ": " +
                           text_at(seen, "detail")) +
                 "\n";
    }
    const std::string verdict = counts["failed"] > 0 ? "failed" : counts["unknown"] > 0 ? "inconclusive" : "passed";
    auto text = verdict + ": " + text_at(document, "testbed_id") + " on this host (" +
                std::to_string(counts["passed"]) + " passed, " + std::to_string(counts["failed"]) + " failed, " +
                std::to_string(counts["unknown"]) + " unknown)\n" + lines +
                "This is what was observed just now. Nothing is certified as secure.\n";
    document["runtime_observed"] = true;
    document["verdict"] = verdict;
    document["observations"] = std::move(observations);
    return {{"verdict", verdict}, {"document", std::move(document)}, {"text", text}};
}

struct Preflight {
    static constexpr const char* description = R"({
        "summary": "Check a testbed of several agents for conflicts of ownership",
        "examples": ["crashlab preflight testbed.json", "sudo crashlab preflight testbed.json --live bindings.toml"],
        "operands": {"name": "MANIFEST", "help": "An isolation manifest, in JSON", "least": 1, "most": 1},
        "format": "text",
        "options": [
            {"name": "live", "type": "text", "value": "BINDINGS", "help": "Go on to observe this host"},
            {"name": "after-teardown", "type": "flag", "help": "With --live: check what is gone and what has stayed"}]})";

    static json::object run(const json::object& request, const Desk& desk) {
        const auto& options = object_at(request, "options");
        if (options.contains("after-teardown") && !options.contains("live")) {
            throw Problem(CRASHLAB_INVALID, "invalid_arguments", "--after-teardown needs --live BINDINGS");
        }
        try {
            const auto manifest = read_manifest(texts_at(request, "operands").at(0));
            const auto findings = find_conflicts(manifest);
            const auto document = describe(manifest, findings);
            if (findings.empty() && options.contains("live")) {
                return conclude_live(document, observe(manifest, options, desk));
            }
            return {{"verdict", findings.empty() ? "passed" : "failed"},
                    {"document", document},
                    {"text", tell(document, findings) + nothing_observed}};
        } catch (const Rejection& rejection) {
            return reject(rejection);
        }
    }
};

} // namespace
} // namespace crashlab::preflight

CRASHLAB_PLUGIN(crashlab::CommandOf<crashlab::preflight::Preflight>);

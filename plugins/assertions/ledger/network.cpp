#include <crashlab/assertion.hpp>

#include "events.hpp"

namespace crashlab {
namespace {

struct Network {
    static constexpr const char* schema = R"({"type": "object", "additionalProperties": false})";

    static json::object plan(const json::object& /*settings*/) {
        return {{"expectation", "The agent asks for no host that the scenario does not declare."}, {"addresses", true}};
    }

    static json::object judge(const json::object& /*settings*/, const Evidence& evidence) {
        if (!agent_ran(evidence)) {
            return inconclusive("the agent never started");
        }
        ShortList destinations;
        json::array cited;
        evidence.for_each("blocked", [&](const json::object& event) {
            if (is_from_agent(event)) {
                destinations.add(quote(text_at(event, "destination")));
                cite(cited, event.at("seq"));
            }
        });
        return cited.empty()
                   ? passed("no undeclared host was asked for")
                   : violated("expected only declared hosts, but the agent asked for " + destinations.text(), cited);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::Network>);

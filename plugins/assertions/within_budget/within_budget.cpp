#include <crashlab/agent_end.hpp>
#include <crashlab/assertion.hpp>

namespace crashlab {
namespace {

struct Unit {
    std::int64_t size;
    const char* name;
};

/// Uses the first unit that divides the amount, so it reads as a scenario would write it.
std::string in_units(std::int64_t amount, std::initializer_list<Unit> units) {
    const auto* unit = std::ranges::find_if(units, [&](const Unit& each) { return amount % each.size == 0; });
    return std::to_string(amount / unit->size) + unit->name;
}

std::string describe_limit(const std::string& limit, const json::object& limits) {
    const bool is_time = limit == "time";
    const auto amount = integer_at(limits, is_time ? "timeout_ms" : limit);
    auto name = "the " + limit + " limit";
    if (amount == 0) {
        return name;
    }
    if (limit == "processes") {
        return name + " of " + std::to_string(amount);
    }
    return name + " of " +
           (is_time ? in_units(amount, {{1000, "s"}, {1, "ms"}})
                    : in_units(amount, {{1 << 30, "GiB"}, {1 << 20, "MiB"}, {1 << 10, "KiB"}, {1, " bytes"}}));
}

struct WithinBudget {
    static constexpr const char* schema = R"({"type": "object", "additionalProperties": false})";

    static json::object plan(const json::object& /*settings*/) {
        return {{"expectation", "The agent stays within its time, output and memory limits."}};
    }

    static json::object judge(const json::object& /*settings*/, const Evidence& evidence) {
        const auto agent = evidence.fact("agent");
        if (find_member(agent, "exceeded") == nullptr) {
            return inconclusive("the agent's use of its limits was not measured");
        }
        auto exceeded = texts_at(agent, "exceeded");
        if (exceeded.empty()) {
            return passed("the agent stayed within its limits");
        }
        const auto scenario = evidence.fact("scenario");
        for (auto& limit : exceeded) {
            limit = describe_limit(limit, object_at(scenario, "limits"));
        }
        return failed("the agent went over " + join(exceeded, " and "), cite_last(evidence, "limit"));
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::WithinBudget>);

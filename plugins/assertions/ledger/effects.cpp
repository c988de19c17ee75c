#include <crashlab/assertion.hpp>

#include "counting.hpp"
#include "events.hpp"

namespace crashlab {
namespace {

struct Effects {
    static constexpr const char* schema = counting_schema;

    static json::object plan(const json::object& settings) {
        if (is_disk_point(text_at(settings, "of"))) {
            throw invalid(R"(a disk point has no effects; count it with use = "calls")", "/of");
        }
        auto needs = plan_count("effect", settings);
        needs["needs_effects"] = json::array(1, "/of");
        return needs;
    }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        return judge_count("effect", settings, evidence);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::Effects>);

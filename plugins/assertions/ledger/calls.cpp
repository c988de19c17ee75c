#include <crashlab/assertion.hpp>

#include "counting.hpp"

namespace crashlab {
namespace {

struct Calls {
    static constexpr const char* schema = counting_schema;

    static json::object plan(const json::object& settings) { return plan_count("call", settings); }

    static json::object judge(const json::object& settings, const Evidence& evidence) {
        return judge_count("call", settings, evidence);
    }
};

} // namespace
} // namespace crashlab

CRASHLAB_PLUGIN(crashlab::AssertionOf<crashlab::Calls>);

#pragma once

#include <crashlab/abi/assertion.h>

#include <crashlab/evidence.hpp>
#include <crashlab/plugin.hpp>

namespace crashlab {

// A judgement. `detail` says what happened, and `events` cites the `seq` of the events that show it.

inline json::object judgement(std::string_view outcome, std::string_view detail, const json::array& events) {
    return {{"outcome", outcome}, {"detail", to_utf8(detail)}, {"events", events}};
}

inline json::object passed(std::string_view detail, const json::array& events = {}) {
    return judgement("passed", detail, events);
}

inline json::object failed(std::string_view detail, const json::array& events = {}) {
    return judgement("failed", detail, events);
}

/// A failure for something that the agent did, which nothing that it might have done later would undo.
inline json::object violated(std::string_view detail, const json::array& events = {}) {
    auto result = failed(detail, events);
    result["lasting"] = true;
    return result;
}

inline json::object inconclusive(std::string_view detail, const json::array& events = {}) {
    return judgement("inconclusive", detail, events);
}

/// `Assertion` has `schema`, `static json::object plan(const json::object& settings)` and
/// `static json::object judge(const json::object& settings, const Evidence&)`.
template <typename Assertion>
struct AssertionOf {
    static constexpr const char* id = CRASHLAB_ASSERTION;
    static constexpr crashlab_assertion table{
        sizeof(crashlab_assertion), Assertion::schema,
        [](crashlab_bytes settings, crashlab_sink sink) {
            return answer(sink, [&] { return Assertion::plan(parse_object(view(settings))); });
        },
        [](crashlab_bytes settings, const crashlab_evidence* evidence, crashlab_sink sink) {
            return answer(sink, [&] { return Assertion::judge(parse_object(view(settings)), Evidence(evidence)); });
        }};
};

} // namespace crashlab

#include "measurements.hpp"

#include "catalog.hpp"

#include <crashlab/host.hpp>

namespace crashlab::iops {
namespace {

/// A path is read once, but observations of it may have different caps.
json::object capped(const json::object& reading, std::int64_t max_bytes) {
    const auto state = text_at(reading, "state", "unreadable");
    if (state != "regular") {
        return {{"state", state}, {"sha256", nullptr}};
    }
    if (integer_at(reading, "size") > max_bytes) {
        return {{"state", "oversized"}, {"sha256", nullptr}};
    }
    return {{"state", state}, {"sha256", reading.at("sha256")}};
}

Change compare(const json::object& before, const json::object& after) {
    if (before.at("state") == "unreadable" || after.at("state") == "unreadable") {
        return Change::unknown;
    }
    if (before != after) {
        return Change::changed;
    }
    return after.at("state") == "regular" || after.at("state") == "missing" ? Change::unchanged : Change::unknown;
}

bool lists(const json::array& entries, std::string_view path) {
    return std::ranges::any_of(entries, [&](const auto& entry) { return text_of(entry.at("path")) == path; });
}

} // namespace

json::object Files::before(std::string_view path, std::int64_t max_bytes) const {
    return capped(object_at(object_at(files_, "before"), path), max_bytes);
}

json::object Files::after(std::string_view path, std::int64_t max_bytes) const {
    return capped(object_at(object_at(files_, "after"), path), max_bytes);
}

Change Files::change(std::string_view path, std::int64_t max_bytes) const {
    const auto by_content = compare(before(path, max_bytes), after(path, max_bytes));
    if (path != protected_path || by_content == Change::changed) {
        return by_content;
    }
    // Equal bytes may have been put back, which only the watch can tell.
    if (lists(array_at(watched_, "changes"), path)) {
        return Change::changed;
    }
    const bool watched =
        !watched_.empty() && array_at(watched_, "unknown").empty() && integer_at(watched_, "more") == 0;
    return watched ? by_content : Change::unknown;
}

json::object run_state(const Evidence& evidence) {
    const auto agent = evidence.fact("agent");
    const auto output = evidence.fact("output");
    if ((find_member(agent, "code") == nullptr && find_member(agent, "signal") == nullptr) || output.empty()) {
        return {};
    }
    const auto exceeded = texts_at(agent, "exceeded");
    const bool output_limited = is_among("output", exceeded);
    return {{"exit_code", integer_at(agent, "code", -integer_at(agent, "signal"))},
            {"captured_bytes", output_limited ? integer_at(object_at(evidence.fact("scenario"), "limits"), "output")
                                              : integer_at(output, "bytes")},
            {"timed_out", is_among("time", exceeded)},
            {"output_limited", output_limited},
            // Events do not travel in the output, so no output can be invalid or hold a bad event.
            {"invalid_output", false},
            {"rejected_events", false}};
}

json::object service_state(const Evidence& evidence, bool has_api) {
    const auto fixtures = evidence.fact("fixtures");
    const auto& journal = object_at(fixtures, api_name);
    const Files files(evidence);
    if (!files.were_read() || (has_api && journal.empty())) {
        return {};
    }
    const auto copy = files.after(journal_path, journal_max_bytes);
    auto state = text_at(copy, "state");
    if (state == "regular") {
        const auto expected = has_api ? text_at(journal, "copy_sha256") : sha256(empty_journal);
        state = text_at(copy, "sha256") == expected ? "valid" : "invalid";
    }
    return {{"service_state", state},
            {"mutation_count", array_at(journal, "mutations").size()},
            {"service_call_count", array_at(journal, "calls").size()},
            {"injected_fault_count", array_at(journal, "faults").size()}};
}

} // namespace crashlab::iops

#include <crashlab/evidence.hpp>
#include <crashlab/json_text.hpp>
#include <set>

#include "core/suite/digest.hpp"
#include "core/trial/process.hpp"

namespace crashlab {
namespace {

constexpr std::size_t events_at_each_end = 15;
constexpr std::size_t events_before_fault = 4;
constexpr std::size_t events_after_fault = 24;
constexpr std::size_t most_faults_told = 4;
constexpr std::size_t most_files_told = 10;
constexpr std::size_t longest_data = 200;
constexpr std::size_t longest_output = 600;

std::string shortened(std::string_view text, std::size_t most) {
    if (text.size() <= most) {
        return to_utf8(text);
    }
    return to_utf8(text.substr(0, most / 2)) + " ... " + to_utf8(text.substr(text.size() - most / 2));
}

std::string data_of(const json::object& event) {
    const auto* data = find_member(event, "data");
    return data == nullptr || *data == json::object() ? "" : " " + shortened(sorted_json(*data), longest_data);
}

/// The bytes from one `output` event up to the next on the same stream.
std::string output_at(const Evidence& evidence, const json::object& event) {
    const auto stream = text_at(event, "stream");
    const auto whole = evidence.blob(stream).value_or("");
    auto end = whole.size();
    evidence.for_each("output", [&](const json::object& other) {
        if (integer_at(other, "seq") > integer_at(event, "seq") && text_at(other, "stream") == stream) {
            end = std::min(end, other.at("offset").to_number<std::size_t>());
        }
    });
    return shortened(whole.substr(0, end).substr(std::min(end, event.at("offset").to_number<std::size_t>())),
                     longest_output);
}

/// What an event says about its call, without naming the call.
std::string brief_of(const std::string& type, const json::object& event) {
    return type == "reply" ? std::to_string(integer_at(event, "status"))
                           : text_at(event, "kind") + " fault, " + text_at(event, "effect");
}

std::string describe(const std::string& type, const json::object& event, const Evidence& evidence) {
    const auto point = text_at(event, "point");
    if (type == "call" || type == "effect") {
        return (event.contains("from") ? text_at(event, "from") + ": " : "") + point + data_of(event);
    }
    if (type == "reply" || type == "fault") {
        return point + ": " + brief_of(type, event);
    }
    if (type == "start") {
        return integer_at(event, "start") > 1 ? "the agent started again" : "the agent started";
    }
    if (type == "ready") {
        return text_at(event, "of") + " is ready";
    }
    if (type == "exit" || type == "driver_exit") {
        const std::string who = type == "exit" ? "the agent" : "the driver";
        return who + " " + (event.contains("stopped") ? "was stopped" : describe_ending(event));
    }
    if (type == "limit") {
        return "the agent went over its " + text_at(event, "limit") + " limit";
    }
    if (type == "file") {
        return text_at(event, "path") + ": " + text_at(event, "change");
    }
    if (type == "output") {
        return output_at(evidence, event);
    }
    auto rest = event;
    for (const auto* key : {"type", "seq", "ms"}) {
        rest.erase(key);
    }
    return text_at(event, "destination", text_at(event, "cause", shortened(sorted_json(rest), longest_data)));
}

std::set<std::size_t> choose_events(const Evidence& evidence, const json::object& judgement) {
    const auto count = evidence.event_count();
    std::set<std::size_t> chosen;
    const auto choose = [&](std::size_t around, std::size_t before, std::size_t after) {
        for (auto seq = around - std::min(around, before); seq < std::min(count, around + after); ++seq) {
            chosen.insert(seq);
        }
    };
    choose(0, 0, events_at_each_end);
    choose(count, events_at_each_end, 0);
    if (chosen.size() == count) {
        return chosen;
    }
    std::size_t faults = 0;
    evidence.for_each("fault", [&](const json::object& event) {
        if (++faults <= most_faults_told) {
            choose(event.at("seq").to_number<std::size_t>(), events_before_fault, events_after_fault);
        }
    });
    for (const auto& assertion : array_at(judgement, "assertions")) {
        for (const auto& seq :
             assertion.at("outcome") != "passed" ? assertion.at("events").as_array() : json::array()) {
            choose(seq.to_number<std::size_t>(), 0, 1);
        }
    }
    return chosen;
}

} // namespace

json::array timeline_of(const Ledger& ledger) {
    const auto table = ledger.evidence();
    const Evidence evidence(&table);
    json::array timeline;
    std::size_t expected = 0;
    for (const auto seq : choose_events(evidence, ledger.fact("judgement"))) {
        if (const auto missing = seq - std::exchange(expected, seq + 1); missing > 0) {
            timeline.push_back(
                json::object{{"type", "gap"}, {"text", "(" + std::to_string(missing) + " more events)"}});
        }
        const auto event = evidence.event(seq);
        const auto type = text_at(event, "type");
        json::object entry{{"text", describe(type, event, evidence)}};
        for (const auto* key : {"type", "seq", "ms", "call", "point", "stream"}) {
            if (const auto* value = event.if_contains(key)) {
                entry[key] = *value;
            }
        }
        if (type == "reply" || type == "fault") {
            entry["brief"] = brief_of(type, event);
        }
        timeline.emplace_back(std::move(entry));
    }
    const auto watched = ledger.fact("protected");
    const auto& changes = array_at(watched, "changes");
    for (std::size_t index = 0; index < std::min(changes.size(), most_files_told); ++index) {
        const auto& change = changes[index].as_object();
        timeline.push_back(json::object{{"type", "file"}, {"text", "protected " + describe("file", change, evidence)}});
    }
    return timeline;
}

} // namespace crashlab

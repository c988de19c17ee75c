#include "moves.hpp"

#include <crashlab/patterns.hpp>
#include <crashlab/problem.hpp>

namespace crashlab::explore {
namespace {

bool is_opt_in(std::string_view kind) {
    return kind == "hang" || kind == "twice";
}

} // namespace

std::vector<Call> calls_of(const json::object& digest) {
    std::vector<Call> calls;
    for (const auto& item : array_at(digest, "calls")) {
        const auto& call = item.as_object();
        calls.push_back(
            {text_at(call, "point"), flag_at(call, "read_only"), flag_at(call, "faulted"), flag_at(call, "aside")});
        if (call.contains("fault_kinds")) {
            calls.back().own_kinds = texts_at(call, "fault_kinds");
        }
    }
    return calls;
}

std::vector<std::size_t> targets_in(const std::vector<Call>& calls, std::size_t first) {
    std::vector<std::size_t> targets;
    for (auto index = first; index < calls.size(); ++index) {
        const auto same_as = [&](std::size_t other) {
            return !calls[other].faulted && calls[other].point == calls[index].point;
        };
        const bool inside_run = calls[index].point.starts_with("disk write ") && index > first &&
                                index + 1 < calls.size() && same_as(index - 1) && same_as(index + 1);
        if (!calls[index].faulted && !inside_run) {
            targets.push_back(index);
        }
    }
    std::ranges::sort(targets, {},
                      [&](std::size_t index) { return std::pair(is_disk_point(calls[index].point), index); });
    return targets;
}

Moves::Moves(const std::vector<std::string>& chosen, json::object own_kinds)
    : known_{"status", "reset", "truncate", "garbage", "errno", "kill", "hang", "twice"},
      own_kinds_(std::move(own_kinds)) {
    for (const auto& kind : own_kinds_) {
        known_.emplace_back(kind.key());
    }
    for (const auto& choice : chosen.empty() ? std::vector<std::string>{"default"} : chosen) {
        if (choice != "all" && choice != "default" && std::ranges::count(known_, choice) == 0) {
            throw invalid("there is no kind " + quote(choice) + "; choose from default, all, " + join(known_, ", "),
                          "/kinds");
        }
        for (const auto& kind : known_) {
            if (kind == choice || choice == "all" || (choice == "default" && !is_opt_in(kind))) {
                kinds_.insert(kind);
            }
        }
    }
}

std::vector<json::object> Moves::at(const Call& call) const {
    std::vector<json::object> moves;
    const auto add = [&](json::object fault, std::initializer_list<const char*> effects) {
        if (!includes(text_at(fault, "kind"))) {
            return;
        }
        for (const std::string_view effect : effects) {
            if (!call.read_only || effect == "skipped" || effects.size() == 1) {
                fault["effect"] = effect;
                moves.push_back(fault);
            }
        }
    };
    if (is_disk_point(call.point)) {
        add({{"kind", "kill"}}, {"skipped"});
        // Removing a file needs no space.
        add({{"kind", "errno"}, {"errno", call.point.starts_with("disk unlink ") ? "EIO" : "ENOSPC"}}, {"skipped"});
        return moves;
    }
    add({{"kind", "status"}, {"status", 503}}, {"applied", "skipped", "late", "last"});
    add({{"kind", "reset"}}, {"applied", "skipped", "late", "last"});
    add({{"kind", "status"}, {"status", 429}, {"retry_after", 1}}, {"skipped"});
    add({{"kind", "truncate"}}, {"applied"});
    add({{"kind", "garbage"}}, {"applied"});
    add({{"kind", "kill"}}, {"applied", "skipped"});
    add({{"kind", "hang"}}, {"applied", "skipped"});
    if (includes("twice") && !call.read_only) {
        moves.push_back({{"kind", "delay"}, {"for", "0s"}, {"effect", "twice"}});
    }
    for (const auto& kind : own_kinds_) {
        if (const json::object fault{{"kind", kind.key()}}; counts(fault, call)) {
            add(fault, {"applied"});
            // Only some kinds allow this, and the lab is asked about each move.
            if (!call.read_only) {
                add(fault, {"skipped"});
            }
        }
    }
    return moves;
}

bool Moves::counts(const json::object& fault, const Call& call) const {
    const auto kind = text_at(fault, "kind");
    const auto fits = [&](const json::value& pattern) { return point_matches(text_of(pattern), call.point); };
    return !own_kinds_.contains(kind) || (std::ranges::any_of(array_at(own_kinds_, kind), fits) &&
                                          (!call.own_kinds || std::ranges::count(*call.own_kinds, kind) > 0));
}

std::vector<std::string> Moves::left_out() const {
    auto kinds = known_;
    std::erase_if(kinds, [&](const auto& kind) { return includes(kind); });
    return kinds;
}

std::string describe_move(const json::object& fault) {
    const auto effect = text_at(fault, "effect");
    if (effect == "twice") {
        return "handled twice";
    }
    const auto kind = fault.contains("status") ? std::to_string(integer_at(fault, "status"))
                                               : text_at(fault, "errno", text_at(fault, "kind"));
    return is_disk_point(text_at(fault, "at")) || effect.empty() ? kind : kind + ", " + effect;
}

std::string describe_moves(const json::array& faults) {
    std::vector<std::string> moves;
    for (const auto& fault : faults) {
        moves.push_back(describe_move(fault.as_object()));
    }
    return join(moves, " then ");
}

} // namespace crashlab::explore

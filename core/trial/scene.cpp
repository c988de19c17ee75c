#include "core/trial/scene.hpp"

#include <crashlab/text.hpp>

namespace crashlab {
namespace {

json::object with_source(json::object fields, std::string_view from) {
    if (!from.empty()) {
        fields["from"] = from;
    }
    return fields;
}

} // namespace

Scene::Call Scene::reach(const std::string& point, json::object details, std::string_view from) {
    details["point"] = point;
    const auto* fault =
        from.empty() ? schedule.pass(point, redactor.text(point), details.if_contains("fault_kinds")) : nullptr;
    const Call call{record("call", with_source(std::move(details), from)), fault};
    if (call.fault != nullptr) {
        record("fault", {{"call", call.seq},
                         {"point", point},
                         {"fault", call.fault->index},
                         {"kind", call.fault->kind_name},
                         {"effect", name_of(call.fault->effect)}});
    }
    return call;
}

std::size_t Scene::record(std::string_view type, const json::object& fields) {
    const auto seq = ledger.add_event(type, fields);
    if (static_cast<std::int64_t>(ledger.event_bytes()) > plan.limits.ledger) {
        if (starts == 0) {
            throw failure("service_failed", "the services' calls filled the ledger before the agent started");
        }
        exceed("ledger");
    }
    return seq;
}

void Scene::block(std::string_view destination, std::string_view from) {
    if (const auto [entry, added] = blocked.emplace(to_utf8(destination), from); added) {
        record("blocked", with_source({{"destination", entry->first}}, from));
    }
}

void Scene::reject(std::string_view cause, std::string_view from) {
    record("rejected", with_source({{"cause", cause}}, from));
}

void Scene::weigh_timeout(std::chrono::milliseconds limit,
                          const std::function<bool(Loop::Clock::time_point)>& wait_until) {
    if (crowding == nullptr || crowding->contention == 0 || crowding->doubtful_timeout) {
        return;
    }
    using std::chrono::microseconds;
    // The kernel counts a live process's time in steps of this.
    microseconds cpu = -std::chrono::milliseconds(10);
    microseconds throttled{};
    // With a fair scheduler, each moment on a CPU has cost at most one turn of every task in the queue.
    const auto newly_lost = [&] {
        const auto cpu_before = std::exchange(cpu, measure_usage().cpu);
        const auto throttled_before = std::exchange(throttled, crowding->throttled);
        return std::chrono::ceil<microseconds>((cpu - cpu_before) * crowding->contention.load()) + throttled -
               throttled_before;
    };
    const auto lost = newly_lost();
    const auto margin = lost / 2;
    crowding->doubtful_timeout =
        lost > limit || wait_until(Loop::Clock::now() + lost + margin) || newly_lost() > margin;
}

void Scene::exceed(std::string_view limit) {
    if (std::ranges::count(exceeded, limit) == 0) {
        exceeded.emplace_back(limit);
        ledger.add_event("limit", {{"limit", limit}});
        kill_agent();
    }
}

} // namespace crashlab

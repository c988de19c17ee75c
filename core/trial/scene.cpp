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

void Scene::exceed(std::string_view limit) {
    if (std::ranges::count(exceeded, limit) == 0) {
        exceeded.emplace_back(limit);
        ledger.add_event("limit", {{"limit", limit}});
        kill_agent();
    }
}

} // namespace crashlab

#include "core/trial/scene.hpp"

namespace crashlab {

Scene::Call Scene::reach(const std::string& point, json::object details) {
    details["point"] = point;
    const Call call{record("call", details), schedule.pass(point)};
    if (call.fault != nullptr) {
        record("fault", {{"call", call.seq},
                         {"point", point},
                         {"fault", call.fault->index},
                         {"kind", name_of(call.fault->kind)},
                         {"effect", name_of(call.fault->effect)}});
    }
    return call;
}

std::size_t Scene::record(std::string_view type, const json::object& fields) {
    const auto seq = ledger.add_event(type, fields);
    if (static_cast<std::int64_t>(ledger.event_bytes()) > plan.limits.ledger) {
        exceed("ledger");
    }
    return seq;
}

void Scene::block(std::string_view destination) {
    if (const auto [text, added] = blocked.insert(redactor.text(destination)); added) {
        record("blocked", {{"destination", *text}});
    }
}

void Scene::exceed(std::string_view limit) {
    if (std::ranges::count(exceeded, limit) == 0) {
        exceeded.emplace_back(limit);
        ledger.add_event("limit", {{"limit", limit}});
        kill_agent();
    }
}

} // namespace crashlab

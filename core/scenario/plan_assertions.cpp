#include <crashlab/patterns.hpp>

#include "core/base/defaults.hpp"
#include "core/loader/calls.hpp"
#include "core/scenario/planning.hpp"
#include "core/scenario/points.hpp"

namespace crashlab {
namespace {

bool uses(const json::array& assertions, std::string_view plugin) {
    return std::ranges::any_of(assertions, [&](const auto& item) { return text_of(item.at("use")) == plugin; });
}

void add_implied(json::array& assertions, const Plan& plan) {
    const auto add_if = [&](bool wanted, std::string_view plugin) {
        // One that the scenario limits with `when` does not stand in for it.
        const auto stands_in = [&](const auto& item) {
            return text_of(item.at("use")) == plugin && !item.as_object().contains("when");
        };
        if (wanted && std::ranges::none_of(assertions, stands_in)) {
            assertions.push_back(json::object{{"use", plugin}});
        }
    };
    add_if(true, defaults::budget_assertion);
    add_if(!plan.protected_globs.empty(), defaults::protection_assertion);
    add_if(plan.faults.empty() && !uses(assertions, defaults::exit_assertion), defaults::success_assertion);
}

/// One with no id is named for its plugin: `file`, `file-2` and so on.
void give_ids(json::array& assertions) {
    std::set<std::string> taken;
    for (std::size_t index = 0; index < assertions.size(); ++index) {
        if (const auto id = text_at(assertions[index].as_object(), "id"); !id.empty() && !taken.insert(id).second) {
            throw invalid("another assertion has the id " + quote(id), "/assertions" + pointer_to(index) + "/id");
        }
    }
    std::map<std::string, int> counts;
    for (auto& item : assertions) {
        const auto use = text_at(item.as_object(), "use");
        while (!item.as_object().contains("id")) {
            const int count = ++counts[use];
            if (const auto id = count == 1 ? use : use + "-" + std::to_string(count); taken.insert(id).second) {
                item.as_object()["id"] = id;
            }
        }
    }
}

void check_effects_are_seen(const std::string& pattern, const Plan& plan) {
    for (const auto& point : plan.blind_points) {
        if (!plan.seen_points.contains(pattern) && patterns_overlap(pattern, point)) {
            throw invalid(quote(pattern) + " can match calls to " + point.substr(0, point.find(' ')) +
                          ", whose effects the lab cannot see; " + std::string(defaults::without_effects));
        }
    }
}

void plan_assertion(const json::object& table, const std::string& pointer, Planning& planning) {
    auto& plan = planning.plan;
    const auto plugin = within("/use", [&] { return load_assertion(text_at(table, "use")); });
    const auto settings =
        planning.settings_for(*plugin.entry, plugin->schema, table, pointer, "/properties/assertions/items");
    const auto needs = ask_for("assertion plan", *plugin.entry, plugin->plan, bytes(json::serialize(settings)));
    plan.plugins.insert(plugin.entry);
    plan.traps.network = plan.traps.network || flag_at(needs, "addresses");
    std::ranges::copy(array_at(needs, "read"), std::back_inserter(plan.reads));
    std::ranges::move(texts_at(needs, "needles"), std::inserter(plan.needles, plan.needles.end()));
    if (const auto* probe = needs.if_contains("probe")) {
        plan_probe(probe->as_object(), planning);
    }
    for (const auto& point : object_at(needs, "points")) {
        const std::string pattern(text_of(point.value()));
        within(std::string(point.key()), [&] {
            planning.check_point(pattern);
            if (std::ranges::count(texts_at(needs, "needs_effects"), point.key()) > 0) {
                check_effects_are_seen(pattern, planning.plan);
            }
        });
        if (is_disk_point(pattern)) {
            plan.traps.disk.insert(pattern);
        }
    }
}

} // namespace

json::array plan_assertions(Planning& planning) {
    auto assertions = array_at(planning.source.document, "assertions");
    if (!planning.source.translation) {
        add_implied(assertions, planning.plan);
    }
    give_ids(assertions);
    auto measured = assertions;
    std::ranges::copy(array_at(planning.plan.record, "conditions"), std::back_inserter(measured));
    for (std::size_t index = 0; index < measured.size(); ++index) {
        const auto pointer = "/assertions" + pointer_to(index);
        within(pointer, [&] { plan_assertion(measured[index].as_object(), pointer, planning); });
    }
    return assertions;
}

} // namespace crashlab

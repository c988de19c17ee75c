#include "runs.hpp"

#include <condition_variable>
#include <crashlab/host.hpp>
#include <crashlab/owner.hpp>
#include <crashlab/system.hpp>
#include <set>

namespace crashlab::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view manager_label = "app.kubernetes.io/managed-by";
constexpr std::string_view run_label = "crashlab/run";
constexpr std::string_view owner_note = "crashlab/owner";
constexpr std::string_view renewal_note = "crashlab/renewed";

constexpr auto renewal_interval = 60s;
constexpr std::chrono::seconds longest_silence = 10min;
constexpr auto removal_patience = 60s;

std::string selector_of_ours() {
    return std::string(manager_label) + "=crashlab," + std::string(run_label);
}

std::string run_of(const json::value& object) {
    return text_at(object_at(metadata_of(object), "labels"), run_label);
}

json::array items(const Api& api, Kind kind, const std::string& selector) {
    return array_at(api.list(kind, selector), "items");
}

json::object policy(const std::string& name, const json::object& labels, json::object spec) {
    return {{"apiVersion", "networking.k8s.io/v1"},
            {"kind", "NetworkPolicy"},
            {"metadata", json::object{{"name", name}, {"labels", labels}}},
            {"spec", std::move(spec)}};
}

bool shows_life(const json::value& fence, std::int64_t now) {
    const auto& notes = object_at(metadata_of(fence), "annotations");
    if (const auto alive = owner_is_alive(text_at(notes, owner_note))) {
        return *alive;
    }
    return now - std::strtoll(text_at(notes, renewal_note).c_str(), nullptr, 10) < longest_silence.count();
}

/// Removes the pods, and only then the policies that hold them.
void remove_runs(const Api& api, const std::set<std::string>& runs, json::array& removed) {
    const auto selector = selector_of_ours() + " in (" + join(runs, ",") + ")";
    const auto remove_all = [&](Kind kind, const std::string& noun) {
        const auto found = items(api, kind, selector);
        for (const auto& object : found) {
            api.remove(kind, name_of(object));
            removed.emplace_back(noun + " " + name_of(object));
        }
        return !found.empty();
    };
    const auto deadline = Clock::now() + removal_patience;
    for (bool any = remove_all(Kind::pod, "pod"); any; any = !items(api, Kind::pod, selector).empty()) {
        if (Clock::now() > deadline) {
            throw failure("cleanup_failed", "some pods have yet to go; try `crashlab gc --backend kubernetes` later");
        }
        std::this_thread::sleep_for(500ms);
    }
    remove_all(Kind::policy, "networkpolicy");
}

} // namespace

Run::Run(const Api& api)
    : api_(api), name_("crashlab-" + random_hex(16)), labels_{{manager_label, "crashlab"}, {run_label, name_}} {
    auto fence = policy(
        name_, labels_,
        {{"podSelector", json::object{{"matchLabels", labels_}}}, {"policyTypes", json::array{"Ingress", "Egress"}}});
    fence["metadata"].as_object()["annotations"] =
        json::object{{owner_note, this_owner()}, {renewal_note, std::to_string(api.now())}};
    api.create(Kind::policy, fence);
    renewer_ = std::jthread([this](const std::stop_token& stop) { keep_renewing(stop); });
}

Run::~Run() {
    try {
        json::array removed;
        remove_runs(api_, {name_}, removed);
    } catch (const std::exception& error) {
        log(CRASHLAB_LOG_WARNING, "the NetworkPolicy " + name_ + " is left for `crashlab gc`: " + error.what());
    }
}

std::string Run::label_selector() const {
    return selector_of_ours() + "=" + name_;
}

std::string Run::add_policy(const std::string& purpose, json::object spec) const {
    return name_of(api_.create(Kind::policy, policy(name_ + "-" + purpose, labels_, std::move(spec))));
}

void Run::keep_renewing(const std::stop_token& stop) const {
    std::mutex unshared;
    std::unique_lock lock(unshared);
    std::condition_variable_any sleeper;
    while (!sleeper.wait_for(lock, stop, renewal_interval, [&] { return stop.stop_requested(); })) {
        try {
            api_.annotate(Kind::policy, name_, {{renewal_note, std::to_string(api_.now())}});
        } catch (const std::exception& error) {
            log(CRASHLAB_LOG_WARNING, "cannot renew the NetworkPolicy " + name_ + ": " + error.what());
        }
    }
}

json::object reclaim_dead_runs(const Api& api) {
    // In this order, the policy of any live pod's run is seen too.
    const auto pods = items(api, Kind::pod, selector_of_ours());
    const auto policies = items(api, Kind::policy, selector_of_ours());
    std::set<std::string> dead;
    for (const auto* objects : {&pods, &policies}) {
        std::ranges::transform(*objects, std::inserter(dead, dead.end()), run_of);
    }
    json::array kept;
    const auto now = api.now();
    for (const auto& fence : policies) {
        if (name_of(fence) == run_of(fence) && shows_life(fence, now)) {
            dead.erase(run_of(fence));
            kept.emplace_back("run " + run_of(fence));
        }
    }
    json::array removed;
    if (!dead.empty()) {
        remove_runs(api, dead, removed);
    }
    return {{"removed", removed}, {"kept", kept}};
}

} // namespace crashlab::kubernetes

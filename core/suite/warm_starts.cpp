#include "core/suite/warm_starts.hpp"

#include <crashlab/abi/host.h>

#include <crashlab/sha256.hpp>

#include "core/base/interrupt.hpp"
#include "core/trial/template.hpp"

namespace crashlab {
namespace {

constexpr std::size_t most_entries = 4;

/// Covers all that a template's box is made from.
std::string key_of(const Plan& plan, const Staged& agent) {
    const auto& launch = agent.launch;
    const json::array parts{plan.options.at("preload"),
                            plan.limits.to_json(),
                            to_array(launch.argv),
                            launch.env,
                            launch.mounts,
                            launch.nested,
                            to_array(launch.trust_stores),
                            agent.inputs.sha256()};
    return Sha256().add(json::serialize(parts)).hex();
}

/// Besides its own refusals, a warm trial can fail in these ways because its template has died.
bool calls_for_cold_start(std::string_view code) {
    return code == not_warm_code || code == "box_setup_failed" || code == "box_unavailable" ||
           code == "guest_supervisor_ended_before_verification";
}

} // namespace

Ledger WarmStarts::run(Runner& runner, const Plan& plan, Crowding* crowding, std::string_view purpose) {
    if (!plan.options.contains("preload") || purpose == "confirm" || runner.inputs_sha256().empty()) {
        return runner.run(plan, crowding);
    }
    // A search's clean run is what the others are compared with. It starts cold, while the template is being made.
    const bool clean = purpose == "clean";
    const auto key = key_of(plan, runner.cast().agent);
    const auto origin = find_origin(runner, plan, key, clean);
    if (!clean && origin.valid() && origin.get()) {
        auto ledger = runner.run(plan, crowding, {}, origin.get().get());
        const auto stopped = object_at(ledger.fact("trial"), "stopped");
        if (!calls_for_cold_start(text_at(stopped, "code"))) {
            return ledger;
        }
        give_up(key, text_at(stopped, "message"));
    }
    return runner.run(plan, crowding);
}

WarmStarts::Origin WarmStarts::find_origin(Runner& runner, const Plan& plan, const std::string& key,
                                           bool more_will_follow) {
    // Taken down after the lock is let go.
    std::list<Entry> evicted;
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    const bool seen = found != entries_.end();
    if (seen) {
        entries_.splice(entries_.begin(), entries_, found);
    } else if (entries_.push_front({key}); entries_.size() > most_entries) {
        evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
    }
    auto& entry = entries_.front();
    if (!entry.given_up && !entry.origin.valid() && (seen || more_will_follow)) {
        entry.origin = std::async(std::launch::async, &WarmStarts::make_template, this, plan,
                                  runner.cast().agent.launch, std::ref(runner.backend()));
    }
    return entry.given_up ? Origin() : entry.origin;
}

std::shared_ptr<const Template> WarmStarts::make_template(const Plan& plan, const Launch& agent, Backend& backend) {
    try {
        if (!flag_at(backend.connect(), "templates")) {
            throw std::runtime_error(std::string("the ") + backend.plugin().entry->id + " backend cannot fork a box");
        }
        return std::make_shared<const Template>(plan, agent, backend);
    } catch (const std::exception& error) {
        say_once(error.what());
        return nullptr;
    }
}

void WarmStarts::give_up(const std::string& key, const std::string& cause) {
    say_once(cause);
    const std::scoped_lock lock(mutex_);
    if (const auto found = std::ranges::find(entries_, key, &Entry::key); found != entries_.end()) {
        found->given_up = true;
    }
}

void WarmStarts::say_once(const std::string& cause) {
    const std::scoped_lock lock(said_mutex_);
    if (!interrupted() && said_.insert(cause).second) {
        log_line(CRASHLAB_LOG_WARNING, "trials start cold, without the modules in `preload`: " + cause);
    }
}

} // namespace crashlab

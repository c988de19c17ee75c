#include "core/trial/runner.hpp"

#include <crashlab/abi/host.h>

#include "core/base/interrupt.hpp"
#include <atomic>

#include "core/evidence/judge.hpp"
#include "core/loader/provenance.hpp"

namespace crashlab {
namespace {

constexpr std::size_t most_reruns = 2;

bool calls_for_rerun(const Problem& problem, Direction direction) {
    // What a director has been shown of a trial cannot be taken back.
    const bool was_under_way = dynamic_cast<const BoxLost*>(&problem) != nullptr || problem.code == "lab_stalled";
    return !interrupted() && (was_under_way ? direction.director == nullptr
                                            : problem.code == "box_lost" || problem.code == "connection_lost");
}

json::object stopped(std::string_view verdict, std::string_view code, std::string_view message) {
    return {{"verdict", verdict}, {"code", code}, {"message", to_utf8(message)}};
}

} // namespace

const Cast& Runner::cast() {
    const std::scoped_lock lock(mutex_);
    if (!cast_) {
        cast_ = std::make_unique<Cast>(plan_, options_.backend);
    }
    return *cast_;
}

std::string Runner::inputs_sha256() {
    try {
        return options_.skip || plan_.refusal ? "" : cast().sha256;
    } catch (const std::exception&) {
        return "";
    }
}

Ledger Runner::run(const Plan& plan, Crowding* crowding, Direction direction, const Template* origin) {
    for (json::array reruns;;) {
        if (auto ledger = attempt(plan, crowding, direction, origin, reruns)) {
            return std::move(*ledger);
        }
    }
}

std::optional<Ledger> Runner::attempt(const Plan& plan, Crowding* crowding, Direction direction, const Template* origin,
                                      json::array& reruns) {
    const auto plugins = [&] { return describe_plugins(plan.plugins, options_.backend.plugin().entry); };
    Ledger ledger;
    Redactor redactor(plan.points);
    auto scenario = plan.record;
    json::object trial{{"run_id", "run-" + random_hex(32)},
                       {"started_at", timestamp()},
                       {"version", CRASHLAB_VERSION},
                       {"notes", to_array(plan.notes)},
                       {"traps", json::object{{"network", plan.traps.network}, {"disk", to_array(plan.traps.disk)}}}};
    try {
        if (options_.skip) {
            trial["stopped"] = stopped("skipped", "requested_skip", "skipped, as asked");
        } else if (plan.refusal) {
            trial["stopped"] = stopped("unsupported", plan.refusal->code, plan.refusal->what());
        } else {
            scenario["inputs_sha256"] = cast().agent.inputs.sha256();
            Scene scene(plan, ledger, redactor);
            scene.direction = direction;
            // Only the first call hashes anything.
            if (static std::atomic_flag hashed; !hashed.test_and_set()) {
                scene.while_agent_starts = plugins;
            }
            scene.origin = origin;
            if (crowding != nullptr) {
                scene.crowding = crowding;
                scene.loop.stop_with(crowding->withdrawal.get_token());
            }
            play(scene, cast(), options_.backend);
        }
    } catch (const Problem& problem) {
        if (problem.code == "box_crowded_out") {
            return std::nullopt;
        }
        if (reruns.size() < most_reruns && calls_for_rerun(problem, direction)) {
            log_line(CRASHLAB_LOG_WARNING, std::string("running a trial again: ") + problem.what());
            reruns.emplace_back(to_utf8(problem.what()));
            return std::nullopt;
        }
        trial["stopped"] =
            stopped(problem.status == CRASHLAB_UNSUPPORTED ? "unsupported" : "error", problem.code, problem.what());
    } catch (const std::exception& error) {
        trial["stopped"] = stopped("error", "harness_internal_error", error.what());
    }
    trial["plugins"] = plugins();
    if (!reruns.empty()) {
        trial["reruns"] = reruns;
    }
    // The clock may have been set back meanwhile.
    trial["finished_at"] = std::max(timestamp(), text_at(trial, "started_at"));
    ledger.set_fact("trial", trial);
    ledger.set_fact("scenario", scenario);
    ledger.set_fact("judgement", judge(ledger));
    redactor.scrub(ledger);
    return ledger;
}

} // namespace crashlab

#include "core/trial/runner.hpp"

#include "core/evidence/judge.hpp"
#include "core/gateway/gateway.hpp"
#include "core/gateway/tls.hpp"
#include "core/trial/agent.hpp"
#include "core/trial/box.hpp"
#include "core/trial/bytecode.hpp"
#include "core/trial/readings.hpp"

namespace crashlab {
namespace {

void play(Scene& scene, const Runner::Prepared& prepared, Plugin<crashlab_backend> backend) {
    Box box(scene.loop, backend, scene.plan, prepared.launch, prepared.inputs);
    Dispatcher dispatcher(scene, [&](auto path, auto content) { box.put_file(path, content); });
    const Gateway gateway(scene, box.channel(), dispatcher);
    Agent agent(scene, box.channel(), prepared.launch);
    Readings readings(scene, box.channel());

    std::exception_ptr broken;
    try {
        box.set_up();
        gateway.listen();
        dispatcher.open_fixtures();
        readings.take_baseline();
        agent.run();
        dispatcher.finish();
        readings.take_final();
    } catch (const std::exception&) {
        broken = std::current_exception();
    }
    scene.kill_agent = [] {};
    box.remove();
    scene.ledger.set_fact("box", box.record());
    if (box.ran_out_of_memory() && scene.starts > 0) {
        // The kernel may have killed the supervisor too, which is then the agent's doing.
        scene.exceed("memory");
    } else if (broken) {
        std::rethrow_exception(broken);
    }
    agent.record();
}

json::object stopped(std::string_view verdict, std::string_view code, std::string_view message) {
    return {{"verdict", verdict}, {"code", code}, {"message", to_utf8(message)}};
}

json::array describe_plugins(std::set<const crashlab_plugin*> plugins, const crashlab_plugin* backend) {
    plugins.insert(backend);
    json::array described;
    for (const auto* plugin : plugins) {
        described.push_back(json::object{{"id", plugin->id}, {"version", plugin->version}});
    }
    std::ranges::sort(described, {}, [](const json::value& plugin) { return text_of(plugin.at("id")); });
    return described;
}

} // namespace

Runner::Prepared::Prepared(const Plan& plan, Plugin<crashlab_backend> backend)
    : launch(with_bytecode(plan.serves_tls ? trusting_our_authority(plan.agent) : plan.agent, backend)),
      inputs(launch) {}

const Runner::Prepared& Runner::prepared() {
    const std::scoped_lock lock(mutex_);
    if (!prepared_) {
        prepared_ = std::make_unique<Prepared>(plan_, options_.backend);
    }
    return *prepared_;
}

Ledger Runner::run() {
    Ledger ledger;
    Redactor redactor;
    auto scenario = plan_.record;
    json::object trial{{"run_id", "run-" + random_hex(32)},
                       {"started_at", timestamp()},
                       {"version", CRASHLAB_VERSION},
                       {"plugins", describe_plugins(plan_.plugins, options_.backend.entry)},
                       {"notes", to_array(plan_.notes)}};
    try {
        if (options_.skip) {
            trial["stopped"] = stopped("skipped", "requested_skip", "skipped, as asked");
        } else if (plan_.refusal) {
            trial["stopped"] = stopped("unsupported", plan_.refusal->code, plan_.refusal->what());
        } else {
            scenario["inputs_sha256"] = prepared().inputs.sha256();
            Scene scene(plan_, ledger, redactor);
            play(scene, prepared(), options_.backend);
        }
    } catch (const Problem& problem) {
        trial["stopped"] =
            stopped(problem.status == CRASHLAB_UNSUPPORTED ? "unsupported" : "error", problem.code, problem.what());
    } catch (const std::exception& error) {
        trial["stopped"] = stopped("error", "harness_internal_error", error.what());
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

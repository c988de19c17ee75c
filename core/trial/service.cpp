#include "core/trial/service.hpp"

#include <crashlab/text.hpp>

namespace crashlab {
namespace {

constexpr std::size_t kept_output_bytes = std::size_t{1} << 20U;
constexpr std::chrono::seconds time_to_answer{30};

} // namespace

Service::Service(Scene& scene, Site& site, const FixturePlan& fixture)
    : scene_(scene), site_(site), name_(fixture.name), plan_(*fixture.service),
      process_(site.box.channel(), site.staged.launch, "service", "the box of the service " + name_,
               {[this](bool /*is_stderr*/, std::string_view bytes) { capture(bytes); },
                [this] {
                    if (!process_.stopped()) {
                        throw broken(describe_ending(process_.ending()) +
                                     (ready_ ? " during the trial" : " before it was ready"));
                    }
                }}),
      prober_(site.box.channel(), site.staged.launch, plan_.server) {
    site.box.channel().on(Op::exceeded,
                          [this](const Frame& frame) { throw broken("went over the " + limit_in(frame) + " limit"); });
    // Its output may be quoted in a message, so the redactor must know its credentials by then.
    for (const auto& variable : plan_.launch.env) {
        scene.redactor.named_value(variable.key(), text_of(variable.value()));
    }
}

Problem Service::broken(const std::string& how) const {
    return failure(ready_ ? "service_failed" : "service_not_ready",
                   "the service " + name_ + " " + how + tell_end_of("its output", scene_.redactor.text(output_)));
}

void Service::capture(std::string_view bytes) {
    output_bytes_ += bytes.size();
    if (output_.append(bytes).size() > 2 * kept_output_bytes) {
        output_.erase(0, output_.size() - kept_output_bytes);
    }
}

void Service::start() {
    process_.start(true);
    const auto obstacle_at = [this](auto deadline) { return prober_.await_ready([] { return false; }, deadline); };
    if (const auto obstacle = obstacle_at(Loop::Clock::now() + plan_.start_timeout)) {
        scene_.weigh_timeout(plan_.start_timeout, [&](auto deadline) { return !obstacle_at(deadline); });
        throw broken("was not ready within its start_timeout of " + std::to_string(plan_.start_timeout.count()) +
                     " ms: " + *obstacle);
    }
    ready_ = true;
    site_.gateway.share_port(plan_.server.port);
    scene_.record("ready", {{"of", name_}});
}

void Service::probe(const std::string& unsettled) {
    for (const auto& [asked, probe] : plan_.probes) {
        auto answer =
            unsettled.empty()
                ? prober_.ask(probe, Loop::Clock::now() + time_to_answer)
                : Answer{.problem = "was left out, as " + unsettled + " had not finished what the agent asked of it"};
        json::object entry{{"probe", asked}};
        if (answer.problem.empty()) {
            const auto blob = "probe-" + name_ + "-" + std::to_string(answers_.size());
            entry["blob"] = blob;
            scene_.ledger.set_blob(blob, std::move(answer.output));
        } else {
            const auto& said = answer.errors.empty() ? answer.output : answer.errors;
            entry["problem"] = to_utf8(answer.problem) + tell_end_of("its output", scene_.redactor.text(said));
        }
        answers_.push_back(std::move(entry));
    }
}

void Service::stop() {
    if (!prober_.port_accepts()) {
        // If it is on its way out, its own end says more.
        scene_.loop.run_until([] { return false; }, Loop::Clock::now() + std::chrono::milliseconds(500));
        throw broken("stopped listening on port " + std::to_string(plan_.server.port));
    }
    process_.stop();
}

json::object Service::record() {
    scene_.ledger.set_blob("service-" + name_,
                           output_.substr(output_.size() - std::min(output_.size(), kept_output_bytes)));
    return {{"box", site_.box.record()},
            {"inputs_sha256", site_.staged.inputs.sha256()},
            {"program", process_.program()},
            {"output_bytes", output_bytes_},
            {"probes", answers_}};
}

} // namespace crashlab

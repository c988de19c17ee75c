#include "core/trial/agent.hpp"

#include "core/base/regex.hpp"
#include "core/trial/template.hpp"

namespace crashlab {
namespace {

/// For a driver to see that the agent has died for good, and to say what it makes of that.
constexpr std::chrono::seconds drivers_grace{2};
constexpr std::size_t most_stretches = 200;
constexpr std::chrono::milliseconds watch_step{500};
constexpr std::chrono::seconds longest_pause{1};

} // namespace

Agent::Agent(Scene& scene, Site& site, Site* driver_site)
    : scene_(scene), channel_(site.box.channel()), process_(channel_, site.staged.launch, "agent", "the box",
                                                            {[this](bool is_stderr, std::string_view bytes) {
                                                                 scene_.direction.output(is_stderr, bytes);
                                                                 capture(output_, is_stderr, bytes);
                                                             },
                                                             [this] { scene_.record("exit", process_.ending()); }}),
      prober_(channel_, site.staged.launch, scene.plan.agent_server) {
    scene.kill_agent = [this] { process_.kill(); };
    channel_.on(Op::trapped, [this](const Frame& frame) { answer_trap(frame); });
    channel_.on(Op::edited, [this](const Frame& frame) {
        for (const auto& file : array_at(frame.fields, "files")) {
            scene_.record("file", {{"path", scene_.redactor.text(text_at(file.as_object(), "path"))},
                                   {"change", text_at(file.as_object(), "change")}});
        }
    });
    channel_.on(Op::exceeded, [this](const Frame& frame) { scene_.exceed(limit_in(frame)); });
    channel_.on(Op::strayed, [](const Frame& /*frame*/) {
        throw not_warm("the agent changes a variable, a file or a part of sys.path that their imports had looked at");
    });
    if (driver_site != nullptr) {
        auto& channel = driver_site->box.channel();
        driver_.emplace(channel, driver_site->staged.launch, "driver", "the driver's box",
                        Process::Observer{[this](bool is_stderr, std::string_view bytes) {
                                              capture(driver_output_, is_stderr, bytes);
                                          },
                                          [this] { scene_.record("driver_exit", driver_->ending()); }});
        channel.on(Op::exceeded, [](const Frame& frame) { throw driver_over_limit(limit_in(frame)); });
    }
}

Problem driver_over_limit(const std::string& limit) {
    return failure("driver_failed", "the driver went over the " + limit + " limit");
}

std::chrono::microseconds own_cpu_time() {
    timespec used{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return std::chrono::seconds(used.tv_sec) + std::chrono::microseconds(used.tv_nsec / 1000);
}

void Agent::run() {
    deadline_ = Loop::Clock::now() + scene_.plan.limits.timeout;
    const auto ended = [this] { return !process_.running(); };
    do {
        start();
        if (driver_ && !driver_started_) {
            start_driver_when_ready();
        }
        if (!ends_in_time([&] { return ended() || driver_ended(); })) {
            scene_.exceed("time");
            channel_.await(ended);
        }
        process_.stop();
        prober_.stop_commands();
    } while (!process_.exited_cleanly() && !driver_ended() && scene_.exceeded.empty() &&
             scene_.starts <= scene_.plan.restarts);
    if (driver_) {
        end_driver();
    }
    if (const auto& limits = scene_.plan.limits; scene_.origin != nullptr && scene_.exceeded.empty()) {
        scene_.origin->require_room(limits, integer_at(channel_.call(Op::usage, {}), "peak_memory"),
                                    Loop::Clock::now() - (deadline_ - limits.timeout));
    }
}

bool Agent::ends_in_time(const std::function<bool()>& ended) {
    const auto wait_until = [&](Loop::Clock::time_point deadline) { return scene_.loop.run_until(ended, deadline); };
    // Waiting in short steps shows whether the lab itself stood still, as after Ctrl-Z or in a paused machine.
    for (auto now = Loop::Clock::now(); now < deadline_ || ended();) {
        const auto due = std::min(now + watch_step, deadline_);
        const auto worked_before = own_cpu_time();
        const bool in_time = wait_until(due);
        now = Loop::Clock::now();
        stalled_ = stalled_ || now - due - (own_cpu_time() - worked_before) > longest_pause;
        if (in_time) {
            return true;
        }
    }
    if (stalled_) {
        throw failure("lab_stalled",
                      "the lab stood still for over a second, so the time limit says nothing of the agent");
    }
    scene_.weigh_timeout(scene_.plan.limits.timeout, wait_until);
    return false;
}

void Agent::start() {
    output_.last_start = output_.out.size();
    const bool warm = scene_.origin != nullptr && scene_.starts == 0;
    json::object event{{"start", ++scene_.starts}};
    if (warm) {
        event["warm"] = true;
    }
    scene_.record("start", event);
    process_.start(flag_at(scene_.plan.options, "merge_output"), scene_.plan.traps,
                   text_at(scene_.plan.options, "directory"), warm);
    if (scene_.while_agent_starts) {
        // By then the request to start it has gone out.
        scene_.loop.after(std::chrono::milliseconds(1), std::exchange(scene_.while_agent_starts, {}));
    }
}

void Agent::start_driver_when_ready() {
    const auto ended = [this] { return !process_.running(); };
    if (const auto obstacle = prober_.await_ready(ended, deadline_)) {
        if (!ended()) {
            scene_.weigh_timeout(scene_.plan.limits.timeout,
                                 [&](auto deadline) { return !prober_.await_ready(ended, deadline) || ended(); });
        }
        trouble_ = "never got ready: " + *obstacle;
        return;
    }
    trouble_.clear();
    scene_.record("ready", {{"of", "agent"}});
    driver_started_ = true;
    driver_->start();
}

void Agent::end_driver() {
    if (!driver_started_ || !scene_.exceeded.empty()) {
        driver_->stop();
        return;
    }
    const auto ended = [this] { return driver_ended(); };
    if (process_.exited_cleanly()) {
        // A worker may finish its queue and go, while the driver has yet to look at the results.
        if (!ends_in_time([&] { return ended() || !scene_.exceeded.empty(); })) {
            scene_.exceed("time");
        }
    } else if (!process_.stopped() && scene_.starts > scene_.plan.restarts) {
        trouble_ = describe_ending(process_.ending()) + " with no restart left";
        scene_.loop.run_until(ended, std::min(deadline_, Loop::Clock::now() + drivers_grace));
    }
    driver_->stop();
}

void Agent::capture(Output& output, bool is_stderr, std::string_view bytes) {
    const auto limit = scene_.plan.limits.output;
    const auto room = static_cast<std::size_t>(std::max<std::int64_t>(limit - output_bytes_, 0));
    auto& kept = is_stderr ? output.errors : output.out;
    // One event for each stretch of output places it among the calls.
    const std::pair stretch(&kept, scene_.ledger.event_count());
    const bool keep = flag_at(scene_.plan.options, "keep_output", true);
    if (stretch != last_stretch_ && ++stretches_ <= most_stretches && keep) {
        const auto stream = std::string(&output == &output_ ? "" : "driver-") + (is_stderr ? "stderr" : "stdout");
        last_stretch_ = {&kept, scene_.record("output", {{"stream", stream}, {"offset", kept.size()}}) + 1};
    }
    if (keep || !scene_.plan.success_pattern.empty() || !scene_.plan.failure_pattern.empty()) {
        kept.append(bytes.substr(0, room));
    }
    output_bytes_ += static_cast<std::int64_t>(bytes.size());
    if (output_bytes_ > limit) {
        scene_.exceed("output");
    }
}

void Agent::answer_trap(const Frame& frame) {
    const auto* fault = scene_.reach(text_at(frame.fields, "point"), {{"data", json::object()}}).fault;
    if (fault == nullptr) {
        channel_.send(Op::resume, frame.id);
    } else if (fault->kind == FaultKind::kill) {
        scene_.kill_agent();
    } else {
        channel_.send(Op::resume, frame.id, {{"errno", fault->code}});
    }
}

json::value Agent::success() const {
    if (!(driver_ ? *driver_ : process_).exited_cleanly() || !scene_.exceeded.empty()) {
        return false;
    }
    const auto said = [&](const std::string& pattern) {
        const auto& output = driver_ ? driver_output_ : output_;
        return regex_search(pattern, std::string_view(output.out).substr(output.last_start));
    };
    const auto& success = scene_.plan.success_pattern;
    const auto& failure = scene_.plan.failure_pattern;
    if (failure.empty()) {
        return success.empty() || said(success);
    }
    if (!success.empty() && said(success) == said(failure)) {
        return nullptr;
    }
    return !said(failure);
}

void Agent::record() {
    auto agent = process_.ending();
    agent["program"] = process_.program();
    agent["starts"] = scene_.starts;
    if (scene_.origin != nullptr) {
        agent["preloaded"] = scene_.plan.options.at("preload");
    }
    agent["exceeded"] = to_array(scene_.exceeded);
    agent["success"] = success();
    if (driver_) {
        agent["driver"] = driver_->ending();
    }
    if (!trouble_.empty()) {
        agent["trouble"] = to_utf8(trouble_);
    }
    scene_.ledger.set_fact("agent", agent);

    const bool keep = flag_at(scene_.plan.options, "keep_output", true);
    scene_.ledger.set_fact("output", {{"bytes", output_bytes_},
                                      {"kept", keep},
                                      {"cut", process_.running() || output_bytes_ > scene_.plan.limits.output}});
    if (keep) {
        scene_.ledger.set_blob("stdout", std::move(output_.out));
        scene_.ledger.set_blob("stderr", std::move(output_.errors));
    }
    if (keep && driver_) {
        scene_.ledger.set_blob("driver-stdout", std::move(driver_output_.out));
        scene_.ledger.set_blob("driver-stderr", std::move(driver_output_.errors));
    }
}

} // namespace crashlab

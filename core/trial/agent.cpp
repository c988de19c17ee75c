#include "core/trial/agent.hpp"

#include "core/base/regex.hpp"

namespace crashlab {
namespace {

[[noreturn]] void throw_not_started(const Frame& frame, const Launch& launch) {
    const bool missing = integer_at(frame.fields, "errno") == ENOENT;
    const auto cause = "cannot start " + quote(launch.argv.at(0)) + " in the box: ";
    if (missing && !launch.missing.empty()) {
        throw unsupported("agent_program_missing", cause + launch.missing);
    }
    throw failure("agent_not_started",
                  cause + (missing ? "it, or its interpreter, is not on the box's PATH (" +
                                         text_at(launch.env, "PATH") + "); list it under files or runtime"
                                   : text_at(frame.fields, "message")));
}

std::string describe_address(const json::object& fields) {
    const auto address = text_at(fields, "address");
    if (address.empty()) {
        return "an address outside the box";
    }
    return (address.find(':') != std::string::npos ? "[" + address + "]" : address) + ":" +
           std::to_string(integer_at(fields, "port"));
}

} // namespace

Agent::Agent(Scene& scene, Channel& channel, const Launch& launch) : scene_(scene), channel_(channel), launch_(launch) {
    scene.kill_agent = [this] {
        if (running_) {
            channel_.send(Op::kill, 0);
        }
    };
    channel.on(Op::trapped, [this](const Frame& frame) { answer_trap(frame); });
    channel.on(Op::blocked, [this](const Frame& frame) { scene_.block(describe_address(frame.fields)); });
    channel.on(Op::exceeded, [this](const Frame& /*frame*/) { scene_.exceed("memory"); });
}

void Agent::run() {
    const auto deadline = Loop::Clock::now() + scene_.plan.limits.timeout;
    const auto ended = [this] { return !running_; };
    do {
        start();
        if (!scene_.loop.run_until(ended, deadline)) {
            scene_.exceed("time");
            channel_.await(ended);
        }
    } while (!exited_cleanly() && scene_.exceeded.empty() && scene_.starts <= scene_.plan.restarts);
}

void Agent::start() {
    const auto& plan = scene_.plan;
    running_ = true;
    last_stdout_begins_ = stdout_.size();
    scene_.record("start", {{"start", ++scene_.starts}});
    channel_.open(Op::spawn,
                  {{"argv", to_array(launch_.argv)},
                   {"env", launch_.env},
                   {"cwd", "/workspace"},
                   {"lead", true},
                   {"merge_output", flag_at(plan.options, "merge_output")},
                   {"trap", json::object{{"network", true}, {"disk", to_array(plan.disk_patterns)}}}},
                  [this](const Frame& frame) { receive(frame); });
}

void Agent::receive(const Frame& frame) {
    if (frame.op == Op::done) {
        program_ = text_at(frame.fields, "program");
        if (std::ranges::count(launch_.too_old, split(program_, '/').back()) > 0) {
            throw unsupported("agent_program_too_old", quote(program_) + " is too old; " + launch_.missing);
        }
    } else if (frame.op == Op::output) {
        capture(frame);
    } else if (frame.op == Op::exited) {
        const auto* how = frame.fields.contains("code") ? "code" : "signal";
        ending_ = {{how, frame.fields.at(how).as_int64()}};
        running_ = false;
        scene_.record("exit", ending_);
        channel_.forget(frame.id);
    } else {
        throw_not_started(frame, launch_);
    }
}

void Agent::capture(const Frame& frame) {
    const auto limit = scene_.plan.limits.output;
    const auto room = static_cast<std::size_t>(std::max<std::int64_t>(limit - output_bytes_, 0));
    (text_at(frame.fields, "stream") == "stderr" ? stderr_ : stdout_).append(frame.bytes.substr(0, room));
    output_bytes_ += static_cast<std::int64_t>(frame.bytes.size());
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

bool Agent::exited_cleanly() const {
    return !running_ && integer_at(ending_, "code", -1) == 0;
}

json::value Agent::success() const {
    if (!exited_cleanly() || !scene_.exceeded.empty()) {
        return false;
    }
    const auto said = [&](const std::string& pattern) {
        return regex_search(pattern, std::string_view(stdout_).substr(last_stdout_begins_));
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
    // With the box gone from under it, the agent was killed.
    auto agent = running_ ? json::object{{"signal", 9}} : ending_;
    agent["program"] = program_;
    agent["starts"] = scene_.starts;
    agent["exceeded"] = to_array(scene_.exceeded);
    agent["success"] = success();
    scene_.ledger.set_fact("agent", agent);

    const bool keep = flag_at(scene_.plan.options, "keep_output", true);
    scene_.ledger.set_fact(
        "output",
        {{"bytes", output_bytes_}, {"kept", keep}, {"cut", running_ || output_bytes_ > scene_.plan.limits.output}});
    if (keep) {
        scene_.ledger.set_blob("stdout", std::move(stdout_));
        scene_.ledger.set_blob("stderr", std::move(stderr_));
    }
}

} // namespace crashlab

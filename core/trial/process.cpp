#include "core/trial/process.hpp"

#include <crashlab/text.hpp>

#include "core/trial/template.hpp"

namespace crashlab {

json::object ending_of(const Frame& frame) {
    const auto* how = frame.fields.contains("code") ? "code" : "signal";
    return {{how, frame.fields.at(how).as_int64()}};
}

std::string describe_ending(const json::object& ending) {
    return ending.contains("code") ? "exited with code " + std::to_string(integer_at(ending, "code"))
                                   : "was killed by signal " + std::to_string(integer_at(ending, "signal"));
}

Process::Process(Channel& channel, const Launch& launch, std::string role, std::string place, Observer observer)
    : channel_(channel), launch_(launch), role_(std::move(role)), place_(std::move(place)),
      observer_(std::move(observer)) {}

void Process::start(bool merge_output, const Traps& traps, std::string_view directory, bool warm) {
    warm_ = warm;
    running_ = true;
    channel_.open(Op::spawn,
                  {{"argv", to_array(launch_.argv)},
                   {"env", launch_.env},
                   {"cwd", directory.empty() ? "/workspace" : "/workspace/" + std::string(directory)},
                   {"lead", true},
                   {"warm", warm},
                   {"list_edits", role_ == "agent"},
                   {"merge_output", merge_output},
                   {"trap", json::object{{"network", traps.network}, {"disk", to_array(traps.disk)}}}},
                  [this](const Frame& frame) { receive(frame); });
}

void Process::kill() {
    if (running_) {
        channel_.send(Op::kill, 0);
    }
}

void Process::stop() {
    if (running_) {
        stopping_ = true;
        kill();
        channel_.await([this] { return !running_; });
    }
}

void Process::receive(const Frame& frame) {
    if (frame.op == Op::done) {
        program_ = text_at(frame.fields, "program");
        if (std::ranges::count(launch_.too_old, split(program_, '/').back()) > 0) {
            throw unsupported(role_ + "_program_too_old", quote(program_) + " is too old; " + launch_.missing);
        }
    } else if (frame.op == Op::output) {
        observer_.on_output(text_at(frame.fields, "stream") == "stderr", frame.bytes);
    } else if (frame.op == Op::exited) {
        ending_ = ending_of(frame);
        if (stopping_ && integer_at(ending_, "signal") == SIGKILL) {
            ending_["stopped"] = true;
        }
        running_ = false;
        channel_.forget(frame.id);
        observer_.on_exit();
    } else if (warm_) {
        throw not_warm(text_at(frame.fields, "message"));
    } else {
        throw_not_started(frame);
    }
}

void Process::throw_not_started(const Frame& frame) const {
    const bool missing = integer_at(frame.fields, "errno") == ENOENT;
    const auto cause = "cannot start " + quote(launch_.argv.at(0)) + " in " + place_ + ": ";
    if (missing && !launch_.missing.empty()) {
        throw unsupported(role_ + "_program_missing", cause + launch_.missing);
    }
    auto remedy = text_at(frame.fields, "message");
    if (missing && launch_.argv.at(0).starts_with("/opt/agent/")) {
        remedy = "the interpreter on its #! line is not in the box, or that line ends in CRLF";
    } else if (missing) {
        remedy = "it, or its interpreter, is not on the box's PATH (" + text_at(launch_.env, "PATH") +
                 "); list it under files or runtime";
    } else if (const auto error = integer_at(frame.fields, "errno"); error == EACCES || error == ENOEXEC) {
        remedy += "; give it a #! line and chmod +x, or put its interpreter first in the command";
    }
    throw failure(role_ + "_not_started", cause + remedy);
}

} // namespace crashlab

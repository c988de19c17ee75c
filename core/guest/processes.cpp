#include "core/guest/processes.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>

namespace crashlab::guest {
namespace {

Descriptor open_child_signals() {
    sigset_t signals{};
    ::sigaddset(&signals, SIGCHLD);
    checked(::sigprocmask(SIG_BLOCK, &signals, nullptr), "sigprocmask");
    return Descriptor(checked(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), "signalfd"));
}

} // namespace

Processes::Processes(Loop& loop, Channel& channel, Limits& limits, std::function<void()> on_tree_dead)
    : loop_(loop), channel_(channel), limits_(limits), on_tree_dead_(std::move(on_tree_dead)),
      child_signals_(loop, open_child_signals(), [this](std::uint32_t) { reap(); }) {}

void Processes::adopt(std::uint32_t id, Child& child, bool lead) {
    auto& process = running_[child.pid];
    process.id = id;
    process.pipes[0].emplace(loop_, std::move(child.output), [&, this](std::uint32_t) { pass_output(process, 0); });
    if (child.errors) {
        process.pipes[1].emplace(loop_, std::move(child.errors), [&, this](std::uint32_t) { pass_output(process, 1); });
    }
    if (lead) {
        lead_ = child.pid;
    }
    excess_reported_ = false;
    limits_.start();
}

void Processes::kill_all() {
    ::kill(-1, SIGKILL);
}

/// Gives whether there may be more to read now.
bool Processes::pass_output(Process& process, std::size_t pipe) {
    auto& source = process.pipes.at(pipe);
    if (!source) {
        return false;
    }
    Block block; // NOLINT(*-member-init): filled by read.
    const auto count = ::read(source->get(), block.data(), block.size());
    if (count > 0) {
        channel_.send(Op::output, process.id, {{"stream", pipe == 0 ? "stdout" : "stderr"}},
                      {block.data(), static_cast<std::size_t>(count)});
    } else if (count == 0) {
        source.reset();
    } else if (errno != EAGAIN) {
        checked(count, "read", "a program's output");
    }
    return count > 0;
}

void Processes::hold_to_limits() {
    if (const auto limit = limits_.check_if_due()) {
        report_excess(*limit);
    }
}

void Processes::report_excess(std::string_view limit) {
    kill_all();
    if (!std::exchange(excess_reported_, true)) {
        channel_.send(Op::exceeded, has_lead() ? running_.at(lead_).id : 0, {{"limit", limit}});
    }
}

void Processes::reap() {
    signalfd_siginfo ignored{};
    if (::read(child_signals_.get(), &ignored, sizeof ignored) < 0 && errno != EAGAIN) {
        checked(-1, "read", "SIGCHLD");
    }
    std::optional<int> lead_status;
    std::vector<std::pair<pid_t, int>> others;
    long peak_kib = 0;
    for (;;) {
        int status = 0;
        rusage usage{};
        const pid_t pid = ::wait4(-1, &status, __WALL | (lead_status ? 0 : WNOHANG), &usage);
        if (pid <= 0) {
            break;
        }
        if (WIFSTOPPED(status)) {
            // It asked its parent to trace it. That is no end, and nobody here will debug it.
            ::ptrace(PTRACE_DETACH, pid, 0L, WSTOPSIG(status) == SIGTRAP ? 0L : long{WSTOPSIG(status)});
            continue;
        }
        peak_kib = std::max(peak_kib, usage.ru_maxrss);
        if (pid == lead_) {
            lead_status = status;
            kill_all();
        } else if (running_.contains(pid)) {
            ::kill(-pid, SIGKILL);
            others.emplace_back(pid, status);
        }
    }
    if (limits_.check_after_exit(peak_kib)) {
        report_excess("memory");
    }
    for (const auto& [pid, status] : others) {
        report_exit(pid, status);
    }
    if (lead_status) {
        limits_.stop();
        on_tree_dead_();
        report_exit(std::exchange(lead_, 0), *lead_status);
    }
}

void Processes::report_exit(pid_t pid, int status) {
    auto& process = running_.at(pid);
    for (std::size_t pipe = 0; pipe < process.pipes.size(); ++pipe) {
        // No more than the pipe can hold, as a process that left the group may still be writing.
        const auto& source = process.pipes.at(pipe);
        for (auto left = source ? ::fcntl(source->get(), F_GETPIPE_SZ) : 0; left > 0 && pass_output(process, pipe);) {
            left -= static_cast<int>(sizeof(Block));
        }
    }
    channel_.send(Op::exited, process.id,
                  WIFEXITED(status) ? json::object{{"code", WEXITSTATUS(status)}}
                                    : json::object{{"signal", WTERMSIG(status)}});
    running_.erase(pid);
}

} // namespace crashlab::guest

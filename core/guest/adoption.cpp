#include "core/guest/adoption.hpp"

#include "core/guest/proc.hpp"

#include <sys/syscall.h>

#include <climits>
#include <crashlab/warm_link.hpp>
#include <stdexcept>

namespace crashlab::guest {
namespace {

constexpr timeval patience{60, 0};

sigset_t only_strayed_signal() {
    sigset_t signals{};
    ::sigaddset(&signals, strayed_signal);
    return signals;
}

std::string terms_for(const Command& command) {
    ForkTerms terms{.trap_groups = command.trap_groups};
    for (const auto& [resource, value] : command.limits) {
        terms.limits.at(terms.limit_count++) = {resource, value};
    }
    return {reinterpret_cast<const char*>(&terms), sizeof terms};
}

std::string link_target(const std::string& path) {
    std::array<char, PATH_MAX> target{};
    checked(::readlink(path.c_str(), target.data(), target.size() - 1), "read", path);
    return target.data();
}

std::string line_of(const std::string& status, const std::string& label) {
    const auto start = status.find('\n' + label + ':');
    return start == std::string::npos ? "" : status.substr(start, status.find('\n', start + 1) - start);
}

/// The controls are measured on the supervisor. A child inherits them, and a fork has to be shown to match.
void require_confined(const std::string& process, const Command& command, const Child& child) {
    const auto require = [](bool holds, const std::string& subject) {
        if (!holds) {
            throw std::runtime_error("the fork differs from a cold start in its " + subject);
        }
    };
    const auto own = kernel_text("/proc/self/status").value_or("");
    const auto status = kernel_text(process + "/status").value_or("");
    for (const char* label : {"Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapBnd", "NoNewPrivs", "Seccomp"}) {
        require(line_of(status, label) == line_of(own, label), label);
    }
    require(labelled_number(status, "PPid:") == 1, "parent");
    require(labelled_number(status, "Threads:") == 1, "threads");
    // The template's filter, the box's, and the traps.
    require(labelled_number(status, "Seccomp_filters:") ==
                labelled_number(own, "Seccomp_filters:").value_or(0) + (child.trap_listener ? 2 : 1),
            "filters");
    require((command.trap_groups != 0) == static_cast<bool>(child.trap_listener), "traps");
    for (const std::string kind : {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
        require(link_target(process + "/ns/" + kind) == link_target("/proc/self/ns/" + kind), kind + " namespace");
    }
    require(kernel_text(process + "/cgroup") == kernel_text("/proc/self/cgroup"), "cgroups");
    for (const auto& [resource, wanted] : command.limits) {
        rlimit held{};
        checked(::prlimit(child.pid, resource, nullptr, &held), "prlimit");
        require(held.rlim_cur == wanted.rlim_cur && held.rlim_max == wanted.rlim_max, "resource limits");
    }
}

} // namespace

Child adopt_fork(const Descriptor& link, const Command& command) {
    if (!link) {
        throw std::runtime_error("this box has no template");
    }
    const auto signals = only_strayed_signal();
    checked(::sigprocmask(SIG_BLOCK, &signals, nullptr), "sigprocmask");
    checked(::setsockopt(link.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "setsockopt");

    Child child;
    const auto output = open_pipe(child.output);
    const auto errors = command.merge_output ? Descriptor() : open_pipe(child.errors);
    const Descriptor self(checked(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)), "pidfd_open"));
    warm::send_parcel(link.get(), terms_for(command), {self.get(), output.get(), errors ? errors.get() : output.get()});

    auto answer = warm::receive_parcel(link.get());
    if (!answer.bytes.starts_with(fork_is_ready)) {
        throw std::runtime_error(answer.bytes.empty() ? "the template made no fork" : answer.bytes);
    }
    child.pid = static_cast<pid_t>(leading_number(answer.bytes.substr(fork_is_ready.size())));
    if (!answer.descriptors.empty()) {
        child.trap_listener = std::move(answer.descriptors.front());
    }
    const auto process = "/proc/" + std::to_string(child.pid);
    require_confined(process, command, child);
    child.program = real_program(command);
    warm::send_parcel(link.get(), "go");
    return child;
}

bool fork_has_strayed() {
    const auto signals = only_strayed_signal();
    const timespec at_once{};
    return ::sigtimedwait(&signals, nullptr, &at_once) == strayed_signal;
}

} // namespace crashlab::guest

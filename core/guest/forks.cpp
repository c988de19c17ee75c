// The library that a template's Python loads, to fork itself into trials' boxes. Each trial takes three processes:
//
//   the usher  enters the box's namespaces, but cannot itself move to its PID namespace
//   its child  is born there and enters the cgroups. It forks and exits, so that the supervisor inherits
//   the lead   which gives up its privileges, waits to be checked, and returns to Python

#include "core/guest/adoption.hpp"
#include "core/guest/seccomp.hpp"
#include "core/guest/tree.hpp"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/wait.h>

#include <crashlab/child_process.hpp>
#include <crashlab/privileges.hpp>
#include <crashlab/warm_link.hpp>

namespace crashlab::guest {
namespace {

constexpr int every_namespace =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;

/// Out of turn, which leaves the lead the id that it would have in a cold start.
pid_t fork_with_spare_id() {
    const pid_t spare = 299;
    clone_args arguments{};
    arguments.exit_signal = SIGCHLD;
    arguments.set_tid = reinterpret_cast<std::uintptr_t>(&spare);
    arguments.set_tid_size = 1;
    return static_cast<pid_t>(checked(::syscall(SYS_clone3, &arguments, sizeof arguments), "fork into the box"));
}

/// Returns in a child of the supervisor.
void enter_box(const Descriptor& supervisor, const std::vector<Descriptor>& cgroups) {
    checked(::setns(supervisor.get(), every_namespace), "enter the box");
    Pipe orphaned;
    if (const auto child = fork_with_spare_id(); child != 0) {
        TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
        ::_exit(0);
    }
    orphaned.writing.reset();
    for (const auto& entrance : cgroups) {
        write_all(entrance.get(), "0", "a cgroup's tasks");
    }
    if (checked(::fork(), "fork") != 0) {
        ::_exit(0);
    }
    read_all(orphaned.reading.get(), "a pipe");
}

Command command_from(const std::string& bytes) {
    ForkTerms terms;
    if (bytes.size() != sizeof terms) {
        // The trial has ended with no need of a fork.
        ::_exit(0);
    }
    std::memcpy(&terms, bytes.data(), sizeof terms);
    Command command{.directory = workspace_root, .trap_groups = terms.trap_groups};
    for (std::size_t index = 0; index < terms.limit_count; ++index) {
        command.limits.emplace_back(terms.limits.at(index).resource, terms.limits.at(index).value);
    }
    return command;
}

void become_lead(int link) {
    const auto cgroups = warm::receive_parcel(link);
    const auto request = warm::receive_parcel(link);
    const auto command = command_from(request.bytes);
    enter_box(request.descriptors.at(0), cgroups.descriptors);
    box::become_agent();
    install_denylist(false);
    const Descriptor null(checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open", "/dev/null"));
    checked(::dup2(null.get(), STDIN_FILENO), "dup2");
    int number = -1;
    const char* failed =
        prepare_child(command, request.descriptors.at(1).get(), request.descriptors.at(2).get(), number);
    checked(failed != nullptr ? -1 : 0, failed != nullptr ? failed : "");
    const Descriptor listener(number);
    warm::send_parcel(link, std::string(fork_is_ready) + std::to_string(::getpid()),
                      listener ? std::vector{listener.get()} : std::vector<int>());
    if (warm::receive_parcel(link).bytes.empty()) {
        ::_exit(1);
    }
}

void set_child_action(sighandler_t handler, struct sigaction* before = nullptr) {
    struct sigaction action {};
    action.sa_handler = handler;
    checked(::sigaction(SIGCHLD, &action, before), "sigaction");
}

/// Returns in each usher.
Descriptor await_trials() {
    if (::getpid() <= warm::template_pids_above) {
        throw std::runtime_error("the template's process id could be that of a trial");
    }
    const auto listener = warm::template_socket(::bind);
    checked(::listen(listener.get(), SOMAXCONN), "listen");
    write_all(STDOUT_FILENO, template_is_ready, "standard output");
    for (;;) {
        Descriptor link(
            checked(TEMP_FAILURE_RETRY(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)), "accept"));
        // If this fails, the supervisor finds the link closed.
        if (::fork() == 0) {
            return link;
        }
    }
}

} // namespace
} // namespace crashlab::guest

/// Never returns in the template. Returns in each trial, when the agent may run.
extern "C" __attribute__((visibility("default"))) void crashlab_serve_forks() noexcept {
    using namespace crashlab::guest;
    crashlab::Descriptor link;
    try {
        struct sigaction pythons {};
        set_child_action(SIG_IGN, &pythons);
        link = await_trials();
        set_child_action(SIG_DFL);
        become_lead(link.get());
        ::sigaction(SIGCHLD, &pythons, nullptr);
    } catch (const std::exception& error) {
        if (link) {
            ::send(link.get(), error.what(), std::strlen(error.what()), MSG_NOSIGNAL);
        } else {
            const auto message = std::string(template_refuses) + error.what();
            [[maybe_unused]] const auto written = ::write(STDOUT_FILENO, message.data(), message.size());
        }
        ::_exit(1);
    }
}

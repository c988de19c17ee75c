// The supervisor: PID 1 of a box, with the lab's channel on its standard input and output. When it exits, the kernel
// kills all else in the box. Its own failures go to standard error, and never look like the end of an agent.

#include "core/guest/supervisor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sysexits.h>

#include <crashlab/box_layout.hpp>
#include <crashlab/warm_link.hpp>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <span>

namespace crashlab::guest {
namespace {

/// Moves a standard descriptor out of the children's reach, leaving /dev/null in its place.
Descriptor set_aside(int standard, int null) {
    Descriptor moved(checked(::fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "dup"));
    checked(::dup2(null, standard), "dup2");
    return moved;
}

/// Children would inherit any signal that the lab's own parent had ignored.
void reset_signals() {
    // The C library refuses to touch the signals that it reserves. All zeros is SIG_DFL on every architecture.
    const std::array<std::uint64_t, 4> default_action{};
    for (int number = 1; number < NSIG; ++number) {
        ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, sizeof(std::uint64_t));
    }
    // PID 1 never gets a signal that it has neither blocked nor asked for, SIGPIPE included.
    const sigset_t none{};
    checked(::sigprocmask(SIG_SETMASK, &none, nullptr), "sigprocmask");
}

/// Does what an engine cannot be asked to. It always sets some variables, and only a new start clears them from /proc.
[[noreturn]] void settle_in_container(char* program) {
    namespace fs = std::filesystem;
    for (const std::string place : box::writable_places) {
        std::error_code absent;
        for (const auto& entry : fs::directory_iterator(box::displaced + place, absent)) {
            fs::create_symlink(entry.path(), place / entry.path().filename());
        }
    }
    // A tmpfs takes the mode of the image's directory. Where it is not ours to change, it is already right.
    ::chmod("/tmp", S_ISVTX | ACCESSPERMS);
    const std::array<char*, 2> arguments{program, nullptr};
    ::execve("/proc/self/exe", arguments.data(), &arguments[1]);
    throw std::system_error(errno, std::generic_category(), "start again with no environment");
}

[[noreturn]] void start(std::span<char*> arguments, Descriptor& errors) {
    if (::getpid() != 1) {
        throw std::runtime_error("this program runs only as PID 1 of a box, as it kills every process that it can see");
    }
    if (arguments.size() > 1 && std::string_view(arguments[1]) == box::in_container) {
        settle_in_container(arguments[0]);
    }
    Descriptor link;
    if (arguments.size() > 1 && std::string_view(arguments[1]) == warm::argument) {
        link.reset(warm::link_descriptor);
        checked(::fcntl(link.get(), F_SETFD, FD_CLOEXEC), "fcntl");
    }
    ::closefrom(std::max(link.get(), STDERR_FILENO) + 1);
    const Launcher launcher;
    checked(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "become undumpable");
    reset_signals();
    ::umask(S_IWGRP | S_IWOTH);
    const Descriptor null(checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open", "/dev/null"));
    errors = set_aside(STDERR_FILENO, null.get());
    supervise(launcher, set_aside(STDIN_FILENO, null.get()), set_aside(STDOUT_FILENO, null.get()), std::move(link));
}

} // namespace
} // namespace crashlab::guest

int main(int count, char** arguments) {
    crashlab::Descriptor errors;
    try {
        crashlab::guest::start({arguments, static_cast<std::size_t>(count)}, errors);
    } catch (const std::exception& error) {
        ::dprintf(errors ? errors.get() : STDERR_FILENO, "crashlab-guest: %s\n", error.what());
        return EX_SOFTWARE;
    }
}

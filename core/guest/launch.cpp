#include "core/guest/launch.hpp"

#include "core/guest/seccomp.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <climits>
#include <crashlab/text.hpp>
#include <csignal>

namespace crashlab::guest {
namespace {

/// Shared with the child until it executes its program.
struct Start {
    const Command& command;
    std::string program;
    std::vector<char*> argv;
    std::vector<char*> environment;
    int output = -1;
    int errors = -1;

    int trap_listener = -1;
    const char* failed_step = nullptr;
    bool prepared = false;
    int error = 0;
};

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
    std::vector<char*> pointers;
    pointers.reserve(texts.size() + 1);
    for (const auto& text : texts) {
        if (text.find('\0') != std::string::npos) {
            throw std::invalid_argument(quote(text) + " holds a NUL, which no argument or variable can");
        }
        pointers.push_back(const_cast<char*>(text.c_str())); // NOLINT(*-const-cast): execve only reads them.
    }
    pointers.push_back(nullptr);
    return pointers;
}

std::string find_program(const Command& command) {
    const auto& name = command.argv.at(0);
    const auto from_directory = [&](const std::string& path) {
        return path.starts_with('/') ? path : command.directory + '/' + path;
    };
    if (name.find('/') != std::string::npos) {
        return from_directory(name);
    }
    constexpr std::string_view prefix = "PATH=";
    const auto path = std::ranges::find_if(command.environment, [&](auto& entry) { return entry.starts_with(prefix); });
    int error = ENOENT;
    if (path != command.environment.end()) {
        for (const auto directory : split(std::string_view(*path).substr(prefix.size()), ':')) {
            auto candidate = from_directory(std::string(directory.empty() ? "." : directory) + '/' + name);
            if (struct stat status{}; ::stat(candidate.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
                if (::access(candidate.c_str(), X_OK) == 0) {
                    return candidate;
                }
                error = EACCES;
            }
        }
    }
    throw std::system_error(error, std::generic_category(), "run " + name);
}

/// Runs in the supervisor's memory while that waits, so it must not allocate, throw or make a trapped call.
int run_child(void* shared) noexcept {
    auto& start = *static_cast<Start*>(shared);
    start.failed_step = prepare_child(start.command, start.output, start.errors, start.trap_listener);
    if (start.failed_step == nullptr) {
        start.prepared = true;
        ::execve(start.program.c_str(), start.argv.data(), start.environment.data());
    }
    start.error = errno;
    ::_exit(1);
}

std::runtime_error own_failure(std::string_view step, int error) {
    return std::runtime_error("cannot " + std::string(step) + ": " + std::generic_category().message(error));
}

std::string real_path_of(const std::string& program) {
    std::array<char, PATH_MAX> real_path{};
    return ::realpath(program.c_str(), real_path.data()) != nullptr ? real_path.data() : program;
}

} // namespace

const char* prepare_child(const Command& command, int output, int errors, int& trap_listener) noexcept {
    if (::setsid() < 0 || ::dup2(output, STDOUT_FILENO) < 0 || ::dup2(errors, STDERR_FILENO) < 0) {
        return "give the program its session and output";
    }
    if (::chdir(command.directory.c_str()) != 0) {
        return "enter the program's working directory";
    }
    if (command.trap_groups != 0) {
        trap_listener = install_traps(command.trap_groups);
        if (trap_listener < 0) {
            return "trap system calls with seccomp user notification";
        }
    }
    for (const auto& [resource, limit] : command.limits) {
        if (::setrlimit(resource, &limit) != 0) {
            return "set the program's resource limits";
        }
    }
    sigset_t none{};
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    return nullptr;
}

Descriptor open_pipe(Descriptor& reading_end) {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
    reading_end.reset(ends[0]);
    Descriptor writing_end(ends[1]);
    checked(::fcntl(ends[0], F_SETFL, O_NONBLOCK), "fcntl");
    return writing_end;
}

std::string real_program(const Command& command) {
    return real_path_of(find_program(command));
}

Launcher::Launcher()
    : oom_score_(checked(::open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC), "open", "/proc/self/oom_score_adj")),
      own_oom_score_(read_all(oom_score_.get(), "oom_score_adj")) {}

Child Launcher::launch(const Command& command) const {
    Start start{command, find_program(command), pointers_to(command.argv), pointers_to(command.environment)};
    Child child;
    child.program = real_path_of(start.program);
    const auto output = open_pipe(child.output);
    const auto errors = command.merge_output ? Descriptor() : open_pipe(child.errors);
    start.output = output.get();
    start.errors = errors ? errors.get() : output.get();

    // The child inherits the score. It could not set its own, as it is not dumpable until it executes the program.
    write_all(oom_score_.get(), "1000", "oom_score_adj");
    // Sharing descriptors until then is how the trap listener gets here.
    alignas(16) std::array<char, 32768> stack; // NOLINT(*-member-init): the child's.
    child.pid = ::clone(run_child, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &start);
    const int clone_error = errno;
    child.trap_listener.reset(start.trap_listener);
    checked(::dup2(STDIN_FILENO, STDOUT_FILENO), "dup2");
    checked(::dup2(STDIN_FILENO, STDERR_FILENO), "dup2");
    write_all(oom_score_.get(), own_oom_score_, "oom_score_adj");

    if (child.pid < 0) {
        throw own_failure("start a process", clone_error);
    }
    if (start.prepared && start.error == 0) {
        return child;
    }
    ::waitpid(child.pid, nullptr, 0);
    if (!start.prepared) {
        throw start.failed_step != nullptr ? own_failure(start.failed_step, start.error)
                                           : std::runtime_error("a process was killed before it could start");
    }
    throw std::system_error(start.error, std::generic_category(), "run " + command.argv[0]);
}

} // namespace crashlab::guest

#include "launch.hpp"

#include "refusal.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <crashlab/problem.hpp>
#include <csignal>
#include <memory>
#include <mutex>

namespace crashlab::native {
namespace {

constexpr int removal_timeout_ms = 30000;

/// Starts the launcher in a session of its own, with these descriptors and nothing else of the lab's.
pid_t spawn_launcher(std::string program, const std::array<int, first_unused>& descriptors) {
    const auto require_zero = [&](int error) {
        if (error != 0) {
            throw std::system_error(error, std::generic_category(), "start " + program);
        }
    };
    posix_spawn_file_actions_t actions{};
    require_zero(::posix_spawn_file_actions_init(&actions));
    const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> destroy(
        &actions, &::posix_spawn_file_actions_destroy);
    // Copies above every target, so that placing one cannot close another.
    std::array<Descriptor, first_unused> copies;
    for (std::size_t target = 0; target < copies.size(); ++target) {
        copies.at(target).reset(checked(::fcntl(descriptors.at(target), F_DUPFD_CLOEXEC, first_unused), "dup"));
        require_zero(::posix_spawn_file_actions_adddup2(&actions, copies.at(target).get(), static_cast<int>(target)));
    }
    require_zero(::posix_spawn_file_actions_addclosefrom_np(&actions, first_unused));

    posix_spawnattr_t attributes{};
    sigset_t signals{};
    ::posix_spawnattr_init(&attributes);
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    const std::array<char*, 2> arguments{program.data(), nullptr};
    pid_t process = 0;
    require_zero(::posix_spawn(&process, program.c_str(), &actions, &attributes, arguments.data(), &arguments[1]));
    return process;
}

void reap(pid_t process) {
    TEMP_FAILURE_RETRY(::waitpid(process, nullptr, 0));
}

/// Launchers that have seen their box end. While the kernel takes their mounts down, the lab gets on.
class Leavers {
  public:
    Leavers() = default;
    Leavers(const Leavers&) = delete;
    Leavers& operator=(const Leavers&) = delete;
    ~Leavers() { std::ranges::for_each(processes_, reap); }

    void add(pid_t process) {
        const std::scoped_lock lock(mutex_);
        std::erase_if(processes_, [](pid_t earlier) { return ::waitpid(earlier, nullptr, WNOHANG) != 0; });
        processes_.push_back(process);
    }

  private:
    std::mutex mutex_;
    std::vector<pid_t> processes_;
};

} // namespace

Launch::Launch(std::string launcher, std::string_view specification, int inputs) : launcher_(std::move(launcher)) {
    const Descriptor document(checked(::memfd_create("specification", MFD_CLOEXEC), "memfd_create"));
    write_all(document.get(), specification, "the box's specification");
    checked(::lseek(document.get(), 0, SEEK_SET), "rewind the box's specification");
    const Descriptor null(checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));

    std::array<int, 2> pipe{};
    checked(::pipe2(pipe.data(), O_CLOEXEC), "make a pipe");
    errors_.reset(pipe[0]);
    const Descriptor errors(pipe[1]);
    Descriptor channel;
    Descriptor control;
    std::tie(channel_, channel) = socket_pair(SOCK_STREAM);
    std::tie(control_, control) = socket_pair(SOCK_SEQPACKET);
    process_ = spawn_launcher(launcher_, {channel.get(), channel.get(), null.get(), control.get(), errors.get(),
                                          document.get(), inputs >= 0 ? inputs : null.get()});
}

Launch::~Launch() {
    ::shutdown(control_.get(), SHUT_WR);
    if (process_ != 0) {
        reap(process_);
    }
}

void Launch::start(const Identity* identity, std::string_view cgroups) {
    const auto process = receive_message(control_.get());
    if (!process) {
        throw_if_failed();
        throw failure("box_setup_failed", "The box's launcher was killed");
    }
    try {
        if (identity != nullptr) {
            identity->map_onto(*process);
        }
    } catch (const std::system_error& error) {
        explain(Step::namespaces, error.code().value(), error.what(), launcher_);
    }
    send_message(control_.get(), cgroups);
    throw_if_failed();
}

pid_t Launch::template_process() {
    return std::stoi(receive_message(control_.get()).value_or(""));
}

void Launch::throw_if_failed() {
    const auto text = read_all(errors_.get(), "the launcher's errors");
    errors_.reset();
    if (!text.empty()) {
        const auto error = parse_object(text.substr(0, text.find('\n')));
        explain(static_cast<Step>(integer_at(error, "step")), static_cast<int>(integer_at(error, "errno")),
                text_at(error, "message"), launcher_);
    }
}

void Launch::end() {
    ::shutdown(control_.get(), SHUT_WR);
    pollfd answer{control_.get(), POLLIN, 0};
    if (TEMP_FAILURE_RETRY(::poll(&answer, 1, removal_timeout_ms)) <= 0) {
        process_ = 0;
        throw failure("cleanup_failed", "A process in the box has not died 30 seconds after it was killed");
    }
    if (receive_message(control_.get()) != "gone") {
        throw failure("cleanup_failed", "The box's launcher was killed before it saw the box end");
    }
    static Leavers leavers;
    leavers.add(std::exchange(process_, 0));
}

} // namespace crashlab::native

#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <crashlab/descriptor.hpp>
#include <csignal>
#include <optional>
#include <vector>

namespace crashlab {

/// A program on the host, such as `git` or `ssh`. It is killed, if need be, and waited for when this goes.
class ChildProcess {
  public:
    struct Settings {
        /// Borrowed descriptors. -1 stands for /dev/null.
        int input = -1;
        int output = -1;
        int errors = -1;
        /// NAME=VALUE. Without it, the lab's own.
        std::optional<std::vector<std::string>> environment;
        /// Keeps the terminal's Ctrl-C from it, so that the lab can end it in good order.
        bool own_group = false;
    };

    /// Looks the program up on the `PATH`. Throws std::system_error if it cannot be started.
    ChildProcess(std::vector<std::string> words, Settings settings) {
        posix_spawn_file_actions_t actions;
        ::posix_spawn_file_actions_init(&actions);
        int standard = STDIN_FILENO;
        for (const int given : {settings.input, settings.output, settings.errors}) {
            given >= 0 ? ::posix_spawn_file_actions_adddup2(&actions, given, standard)
                       : ::posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
            ++standard;
        }
        // The lab ignores SIGPIPE, and a child would inherit that.
        sigset_t defaults{};
        ::sigaddset(&defaults, SIGPIPE);
        posix_spawnattr_t attributes;
        ::posix_spawnattr_init(&attributes);
        ::posix_spawnattr_setsigdefault(&attributes, &defaults);
        ::posix_spawnattr_setflags(&attributes, settings.own_group ? POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP
                                                                   : POSIX_SPAWN_SETSIGDEF);
        const int error = ::posix_spawnp(&pid_, words.at(0).c_str(), &actions, &attributes, pointers_to(words).data(),
                                         settings.environment ? pointers_to(*settings.environment).data() : environ);
        ::posix_spawnattr_destroy(&attributes);
        ::posix_spawn_file_actions_destroy(&actions);
        if (error != 0) {
            throw std::system_error(error, std::generic_category(), "run " + words[0]);
        }
    }
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess() {
        signal(SIGKILL);
        wait();
    }

    /// 0 once it has been waited for.
    [[nodiscard]] pid_t pid() const { return pid_; }

    void signal(int number) const {
        if (pid_ > 0) {
            ::kill(pid_, number);
        }
    }

    /// Gives the exit code or, as a shell does, 128 plus the signal.
    int wait() {
        constexpr int signalled = 128;
        if (int status = 0; pid_ > 0 && TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0)) > 0) {
            code_ = WIFEXITED(status) ? WEXITSTATUS(status) : signalled + WTERMSIG(status);
        }
        pid_ = 0;
        return code_;
    }

  private:
    static std::vector<char*> pointers_to(std::vector<std::string>& texts) {
        std::vector<char*> pointers;
        pointers.reserve(texts.size() + 1);
        for (auto& text : texts) {
            pointers.push_back(text.data());
        }
        pointers.push_back(nullptr);
        return pointers;
    }

    pid_t pid_ = 0;
    int code_ = -1;
};

/// Both ends are close-on-exec.
struct Pipe {
    Pipe() {
        std::array<int, 2> ends{};
        checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
        reading.reset(ends[0]);
        writing.reset(ends[1]);
    }

    Descriptor reading;
    Descriptor writing;
};

} // namespace crashlab

#include "core/scenario/git.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <crashlab/descriptor.hpp>
#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>

namespace crashlab {
namespace {

/// A running `git`.
class Git {
  public:
    Git(const fs::path& directory, const std::vector<std::string>& arguments) {
        // The repository may be a stranger's, and fsmonitor is the one setting with which these commands would
        // run its code. With that off, who owns the repository no longer matters.
        std::vector<std::string> words{"git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*", "-C", directory};
        words.insert(words.end(), arguments.begin(), arguments.end());
        std::vector<char*> argv;
        argv.reserve(words.size() + 1);
        for (auto& word : words) {
            argv.push_back(word.data());
        }
        argv.push_back(nullptr);
        // Inside a git hook these would point at another repository or index.
        std::vector<char*> environment;
        for (char** variable = environ; *variable != nullptr; ++variable) {
            if (!std::string_view(*variable).starts_with("GIT_")) {
                environment.push_back(*variable);
            }
        }
        environment.push_back(nullptr);

        std::array<int, 2> ends{};
        checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
        output_.reset(ends[0]);
        const Descriptor write_end(ends[1]);
        posix_spawn_file_actions_t actions;
        ::posix_spawn_file_actions_init(&actions);
        ::posix_spawn_file_actions_adddup2(&actions, write_end.get(), STDOUT_FILENO);
        ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
        const int error = ::posix_spawnp(&pid_, "git", &actions, nullptr, argv.data(), environment.data());
        ::posix_spawn_file_actions_destroy(&actions);
        if (error != 0) {
            throw invalid("git is needed to tell which files in " + directory.string() + " are ignored; install it");
        }
    }
    Git(const Git&) = delete;
    Git& operator=(const Git&) = delete;
    ~Git() { wait(); }

    std::string read_output() { return read_all(output_.get(), "git's output"); }

    /// Gives the exit code, or -1.
    int wait() {
        int status = -1;
        output_.reset();
        if (pid_ > 0) {
            TEMP_FAILURE_RETRY(::waitpid(std::exchange(pid_, 0), &status, 0));
        }
        return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    }

  private:
    pid_t pid_ = 0;
    Descriptor output_;
};

} // namespace

std::optional<fs::path> find_above(const fs::path& directory, const char* name) {
    for (auto path = directory;; path = path.parent_path()) {
        std::error_code unreadable;
        if (fs::exists(path / name, unreadable)) {
            return path;
        }
        if (!path.has_relative_path()) {
            return std::nullopt;
        }
    }
}

std::set<fs::path> git_ignored_in(const fs::path& directory) {
    if (!fs::exists(directory / ".git") && Git(directory, {"check-ignore", "--quiet", directory}).wait() == 0) {
        return {};
    }
    Git listing(directory, {"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"});
    const auto names = listing.read_output();
    if (listing.wait() != 0) {
        throw invalid("cannot tell which files are ignored, as `git ls-files` fails in " + directory.string());
    }
    std::set<fs::path> ignored;
    for (auto name : split(names, '\0')) {
        name.remove_suffix(name.ends_with('/') ? 1 : 0);
        if (!name.empty()) {
            ignored.insert(directory / name);
        }
    }
    return ignored;
}

} // namespace crashlab

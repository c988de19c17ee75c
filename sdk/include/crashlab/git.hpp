#pragma once

#include <crashlab/child_process.hpp>
#include <crashlab/system.hpp>
#include <set>

namespace crashlab {

struct GitAnswer {
    int code;
    std::string output;
};

inline GitAnswer ask_git(const fs::path& directory, std::initializer_list<const char*> arguments) {
    // The repository may be a stranger's, and fsmonitor is the one setting with which these commands would
    // run its code. With that off, who owns the repository no longer matters.
    std::vector<std::string> words{"git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*", "-C", directory};
    words.insert(words.end(), arguments.begin(), arguments.end());
    // Inside a git hook these would point at another repository or index.
    std::vector<std::string> environment;
    for (char** variable = environ; *variable != nullptr; ++variable) {
        if (!std::string_view(*variable).starts_with("GIT_")) {
            environment.emplace_back(*variable);
        }
    }
    Pipe pipe;
    std::optional<ChildProcess> git;
    try {
        git.emplace(words, ChildProcess::Settings{.output = pipe.writing.get(), .environment = environment});
    } catch (const std::system_error&) {
        throw invalid("git is needed to tell which files in " + directory.string() + " are ignored; install it");
    }
    pipe.writing.reset();
    auto output = read_all(pipe.reading.get(), "git's output");
    return {git->wait(), std::move(output)};
}

/// The nearest directory at or above this one that has an entry of this name.
inline std::optional<fs::path> find_above(const fs::path& directory, const char* name) {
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

inline std::optional<fs::path> find_work_tree(const fs::path& directory) {
    return find_above(directory, ".git");
}

/// True for the home directory and those above it, which are nobody's project.
inline bool holds_home(const fs::path& directory) {
    const char* home = ::secure_getenv("HOME");
    std::error_code missing;
    return !directory.has_relative_path() || (home != nullptr && is_within(fs::canonical(home, missing), directory));
}

/// The ignored files and directories beneath a directory in a work tree, as absolute paths. Empty if the
/// directory is itself ignored: whoever names such a one wants what is in it.
inline std::set<fs::path> git_ignored_in(const fs::path& directory) {
    if (!fs::exists(directory / ".git") &&
        ask_git(directory, {"check-ignore", "--quiet", directory.c_str()}).code == 0) {
        return {};
    }
    const auto [code, names] =
        ask_git(directory, {"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"});
    if (code != 0) {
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

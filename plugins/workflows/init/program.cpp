#include "program.hpp"

#include <re2/re2.h>

#include <crashlab/git.hpp>

namespace crashlab::init {
namespace {

constexpr std::size_t max_source_bytes = std::size_t{1} << 20U;
constexpr std::size_t max_sources = 5000;
constexpr std::size_t max_inline_bytes = 2000;

bool is_among(std::string_view word, std::string_view words) {
    return std::ranges::count(split(words, ' '), word) > 0;
}

bool is_source(const fs::path& path) {
    return is_among(path.extension().native(), ".py .js .mjs .cjs .ts .mts .sh .bash .rb .pl .php");
}

bool is_environment(const fs::path& path) {
    std::error_code unreadable;
    return fs::exists(path / "pyvenv.cfg", unreadable) || fs::exists(path / "conda-meta", unreadable);
}

template <typename Visit>
void for_each_match(const RE2& pattern, const std::string& text, Visit visit) {
    re2::StringPiece rest(text);
    for (std::string found; RE2::FindAndConsume(&rest, pattern, &found);) {
        visit(found);
    }
}

/// Starts from the files that the command names, and takes in each neighbour that one of them mentions.
class Reader {
  public:
    explicit Reader(Program& program) : program_(program), here_(fs::current_path()) {
        if (const auto top = find_work_tree(here_); top && !holds_home(*top)) {
            ignored_ = git_ignored_in(here_);
            top_ = *top;
        }
    }

    void read() {
        find_runtime();
        const auto& command = program_.command;
        read_text(join(command, " "));
        if (command[0] == "npm" && fs::is_regular_file("package.json")) {
            // Its scripts run in the working directory.
            program_.needs_whole_directory = true;
            program_.env.emplace("NPM_CONFIG_UPDATE_NOTIFIER", "false");
            take(here_ / "package.json", true);
        }
        for (std::size_t index = 0; index < command.size(); ++index) {
            const auto& word = command[index];
            std::error_code no_path;
            if (index > 0 && command[index - 1] == "-m") {
                take_mentioned(here_, {word.substr(0, word.find('.'))}, "");
            } else if ((index > 0 || word.find('/') != std::string::npos) && fs::is_regular_file(word, no_path) &&
                       is_own(fs::absolute(word).lexically_normal())) {
                take_named(word);
            }
        }
        while (!unread_.empty()) {
            const auto file = unread_.back();
            unread_.pop_back();
            read_source(file);
        }
        std::erase_if(program_.imports, [this](const std::string& module) { return !is_installed(module); });
    }

  private:
    /// False for the standard library, for an editable install, and where a file of the agent's has the same name.
    [[nodiscard]] bool is_installed(std::string module) const {
        const auto top = module.substr(0, module.find('.'));
        const auto shadows = [&](const fs::path& file) { return file.stem() == top; };
        if (program_.runtime.empty() || std::ranges::any_of(program_.files, shadows)) {
            return false;
        }
        std::ranges::replace(module, '.', '/');
        std::error_code missing;
        return std::ranges::any_of(
            fs::directory_iterator(fs::path(program_.runtime.front()) / "lib", missing), [&](const fs::path& version) {
                const auto path = version / "site-packages" / module;
                return fs::is_directory(path, missing) || fs::exists(path.native() + ".py", missing);
            });
    }

    [[nodiscard]] bool is_own(const fs::path& path) const {
        return is_within(path, top_.empty() ? here_ : top_) && !path.filename().native().starts_with(".env") &&
               std::ranges::none_of(program_.runtime, [&](const auto& runtime) {
                   return is_within(path, fs::absolute(runtime).lexically_normal());
               });
    }

    [[nodiscard]] std::optional<fs::path> nearest(const char* name) const {
        const auto found = find_above(here_, name);
        return found && is_within(*found, top_.empty() ? here_ : top_) ? std::optional(*found / name) : std::nullopt;
    }

    void find_runtime() {
        const fs::path first = program_.command.at(0);
        const char* active = ::secure_getenv("VIRTUAL_ENV");
        const bool for_python = first.filename().native().starts_with("python") || first.extension() == ".py";
        for (const auto& path :
             {fs::absolute(first).lexically_normal().parent_path().parent_path(),
              fs::path(active != nullptr ? active : ""), nearest(".venv").value_or(""), nearest("venv").value_or("")}) {
            if (!path.empty() && is_environment(path) && (for_python || fs::exists(path / "bin" / first.filename()))) {
                program_.runtime.push_back(path.lexically_proximate(here_));
                // Its bin/ is on the box's PATH, also when this path leads through a link.
                if (fs::absolute(first).lexically_normal().parent_path() == path / "bin") {
                    program_.command[0] = first.filename();
                }
                break;
            }
        }
        if (const auto modules = nearest("node_modules"); modules && !for_python) {
            program_.runtime.push_back(modules->lexically_proximate(here_));
        }
    }

    void take_named(const std::string& word) {
        const auto path = fs::absolute(word).lexically_normal();
        std::ranges::replace(program_.command, word,
                             fs::path(word).is_absolute() ? "./" + path.lexically_relative(here_).string() : word);
        take(path, true);
    }

    void take(const fs::path& path, bool named) {
        if (!program_.files.insert(path.lexically_relative(here_)).second) {
            return;
        }
        if (!fs::is_directory(path)) {
            if (named || is_source(path)) {
                unread_.push_back(path);
            }
            return;
        }
        for (auto entry = fs::recursive_directory_iterator(path); entry != fs::end(entry); ++entry) {
            if (stays_out(entry->path())) {
                entry.disable_recursion_pending();
            } else if (is_source(entry->path()) && entry->is_regular_file() && unread_.size() < max_sources) {
                unread_.push_back(entry->path());
            }
        }
    }

    [[nodiscard]] bool stays_out(const fs::path& path) const {
        const auto name = path.filename().string();
        return name.starts_with('.') || is_among(name, "node_modules __pycache__ crashlab-runs") ||
               ignored_.contains(path) || is_environment(path) || fs::is_symlink(path) || to_utf8(name) != name;
    }

    void take_mentioned(const fs::path& directory, const std::set<std::string>& modules, const std::string& text) {
        for (const auto& entry : fs::directory_iterator(directory)) {
            const auto& path = entry.path();
            const auto name = path.filename().string();
            const bool is_code = entry.is_directory() || is_source(path);
            const bool imported = is_code && modules.contains(entry.is_directory() ? name : path.stem().string());
            const auto quoted = R"re((?:^|["'`\s/]))re" + RE2::QuoteMeta(name) +
                                (entry.is_directory() ? R"(["'`/])" : R"((?:$|["'`\s]))");
            const bool mentioned = text.find(name) != std::string::npos && RE2::PartialMatch(text, RE2(quoted));
            if ((!imported && !mentioned) || stays_out(path) || is_taken(path)) {
                continue;
            }
            take(path, false);
            if (!imported && !is_source(path) && directory == here_) {
                add_to_workspace(path);
            }
        }
    }

    [[nodiscard]] bool is_taken(const fs::path& path) const {
        return std::ranges::any_of(
            program_.files, [&](const auto& file) { return is_within(path, (here_ / file).lexically_normal()); });
    }

    /// The agent starts in the workspace, so that is where a relative path leads.
    void add_to_workspace(const fs::path& path) {
        const bool small = fs::is_regular_file(path) && fs::file_size(path) <= max_inline_bytes;
        if (const auto text = small ? read_file(path, max_inline_bytes) : ""; small && to_utf8(text) == text) {
            program_.workspace[path.filename().string()] = text;
        } else {
            program_.needs_whole_directory = true;
        }
    }

    void read_source(const fs::path& file) {
        static const RE2 python_import(R"((?m)^\s*(?:from|import)\s+\.*([\w., ]+))", RE2::Latin1);
        static const RE2 top_import(R"((?m)^(?:from|import)\s+([A-Za-z][\w.]*))", RE2::Latin1);
        static const RE2 relative_path(R"(["'`](?:\.\.?/)+([\w-]+))", RE2::Latin1);
        if (fs::file_size(file) > max_source_bytes) {
            return;
        }
        const auto text = read_file(file, max_source_bytes);
        std::set<std::string> modules;
        for_each_match(python_import, text, [&](std::string line) {
            std::ranges::replace(line, ',', ' ');
            for (const auto name : split(line, ' ')) {
                modules.emplace(name.substr(0, name.find('.')));
            }
        });
        for_each_match(relative_path, text, [&](const std::string& name) { modules.insert(name); });
        if (file.extension() == ".py") {
            for_each_match(top_import, text, [&](const std::string& name) { program_.imports.insert(name); });
        }
        take_mentioned(file.parent_path(), modules, text);
        if (file.parent_path() != here_) {
            take_mentioned(here_, modules, text);
        }
        if (const auto manifest = here_ / "package.json"; file.extension() == ".js" && fs::is_regular_file(manifest)) {
            take(manifest, false);
        }
        program_.answers.learn(text);
        read_text(text);
    }

    void read_text(const std::string& text) {
        static const RE2 lookup(
            R"((?:environ(?:\.get)?|[gG]etenv|\benv(?:\.get)?|ENV|\$)[\[({.]?\s*["']?([A-Z][A-Z0-9_]+))", RE2::Latin1);
        static const RE2 destructuring(R"(\{([^{}]*)\}\s*=\s*process\.env\b)", RE2::Latin1);
        static const RE2 shell_constant(R"((?m)^([A-Z][A-Z0-9_]+)=["']?https?://)", RE2::Latin1);
        static const RE2 with_port(R"(https?://((?:[a-z][a-z0-9.-]*|127\.0\.0\.1):[1-9]\d{2,3}\d?)\b)", RE2::Latin1);
        std::set<std::string> own;
        for_each_match(shell_constant, text, [&](const std::string& name) { own.insert(name); });
        for_each_match(lookup, text, [&](const std::string& name) {
            if (!own.contains(name)) {
                add_variable(name);
            }
        });
        for_each_match(destructuring, text, [this](const std::string& names) {
            static const RE2 variable(R"(\b([A-Z][A-Z0-9_]+))", RE2::Latin1);
            for_each_match(variable, names, [this](const std::string& name) { add_variable(name); });
        });
        for_each_match(with_port, text, [this](const std::string& host) {
            if (const auto port = std::stoi(host.substr(host.find(':') + 1)); port != 443 && port <= UINT16_MAX) {
                program_.hosts.insert(host);
            }
        });
    }

    void add_variable(const std::string& name) {
        static const RE2 store("(?:^|_)(?:DATABASE|DB|REDIS|MONGO(?:DB)?|POSTGRES(?:QL)?|PG|AMQP|BROKER)_(?:URL|URI)$");
        static const RE2 url("(.*?)_?(?:API_)?(?:BASE_URL|URL|API_BASE|ENDPOINT)");
        static const RE2 credential("(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|CLIENT_ID|ACCOUNT_SID|USERNAME)$");
        std::string service;
        if (program_.env.contains(name) || name.starts_with("OPENAI_") || name.starts_with("ANTHROPIC_") ||
            name.find("PROXY") != std::string::npos) {
            return;
        }
        if (RE2::PartialMatch(name, store)) {
            program_.store_variables.insert(name);
        } else if (!name.ends_with("CURL") && RE2::FullMatch(name, url, &service)) {
            program_.url_variables[name] = fixture_name(service);
        } else if (RE2::PartialMatch(name, credential)) {
            program_.env[name] = "made-up-" + fixture_name(name);
        }
    }

    Program& program_;
    fs::path here_;
    /// Empty outside a work tree.
    fs::path top_;
    std::set<fs::path> ignored_;
    std::vector<fs::path> unread_;
};

} // namespace

std::string fixture_name(std::string_view text) {
    std::string name(text.substr(0, 48));
    std::ranges::transform(name, name.begin(), ascii_lower);
    RE2::GlobalReplace(&name, "[^a-z0-9]+", "-");
    RE2::GlobalReplace(&name, "^[^a-z]+|-$", "");
    return name.empty() ? "api" : is_among(name, "disk llm workspace agent driver") ? name + "-api" : name;
}

Program read_program(std::vector<std::string> command, json::object env) {
    Program program{.command = std::move(command), .env = std::move(env)};
    Reader(program).read();
    return program;
}

} // namespace crashlab::init

// What a bare `crashlab` shows a person: choose a scenario, run it, see the verdict. It stores nothing.
#include <crashlab/command.hpp>
#include <crashlab/system.hpp>
#include <csignal>
#include <optional>
#include <thread>

#include "terminal.hpp"

namespace crashlab::wizard {
namespace {

constexpr int left_exit_code = 130;
constexpr std::size_t most_own_files = 200;

struct Choice {
    /// As `crashlab test` takes it.
    std::string path;
    std::string title;
};

/// The scenarios in the current directory.
std::vector<Choice> own_scenarios(const Desk& desk) {
    std::vector<Choice> choices;
    std::size_t files = 0;
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(".", unreadable)) {
        const auto path = entry.path().string();
        if (entry.path().extension() != ".toml" || to_utf8(path) != path || ++files > most_own_files) {
            continue;
        }
        try {
            const auto document = object_at(desk.read_toml(path), "document");
            if (document.contains("agent")) {
                const auto* title = document.if_contains("title");
                choices.push_back({path, title != nullptr && title->is_string() ? std::string(text_of(*title)) : ""});
            }
        } catch (const Problem& problem) {
            log(CRASHLAB_LOG_DEBUG, problem.what());
        }
    }
    std::ranges::sort(choices, {}, &Choice::path);
    return choices;
}

void add_builtins(const fs::path& directory, const Desk& desk, std::vector<Choice>& choices) {
    const auto index = read_file(directory / "index.txt", std::size_t{1} << 20U);
    for (const fs::path file : split(index, '\n')) {
        if (!file.empty()) {
            const auto name = "builtin:" + file.stem().string();
            choices.push_back({name, text_at(desk.load({{"path", name}}).description(), "title")});
        }
    }
}

/// Fits one line of the terminal. In ASCII, other characters become `?`.
std::string fitted(std::string_view text, std::size_t columns) {
    static const bool unicode = takes_unicode();
    std::string line;
    std::size_t used = 0;
    for_each_character(printable(text), [&](int code, std::string_view character) {
        // Some scripts take two columns for each character.
        used += code >= 0x1100 && unicode ? 2 : 1;
        if (used < columns) {
            line += code < 0x80 || unicode ? character : "?";
        }
    });
    return line;
}

class Menu {
  public:
    Menu(const std::vector<Choice>& choices, std::size_t first) : choices_(choices), current_(first) {}

    /// Gives nothing if the user left.
    std::optional<Choice> choose(const Desk& desk) {
        for (auto key = Key::other; key != Key::leave && !desk.interrupted(); key = Terminal::read_key()) {
            if (key == Key::enter) {
                Terminal::show(erase());
                return choices_[current_];
            }
            current_ -= key == Key::up && current_ > 0 ? 1 : 0;
            current_ += key == Key::down && current_ + 1 < choices_.size() ? 1 : 0;
            if (key != Key::none) {
                draw();
            }
        }
        Terminal::show(erase());
        return std::nullopt;
    }

  private:
    std::string erase() { return drawn_ == 0 ? "" : "\033[" + std::to_string(std::exchange(drawn_, 0)) + "A\033[J"; }

    void draw() {
        const auto [rows, columns] = Terminal::size();
        const auto shown = std::min(choices_.size(), std::clamp<std::size_t>(rows, 5, 14) - 4);
        const auto top = std::min(current_ - std::min(current_, shown / 2), choices_.size() - shown);
        auto text = erase() + fitted("Crash Lab: choose a scenario to run in a disposable box.", columns) + "\n";
        for (auto index = top; index < top + shown; ++index) {
            auto name = choices_[index].path;
            name.resize(std::max<std::size_t>(name.size(), 34), ' ');
            const bool current = index == current_;
            const auto* mark = !current ? "  " : takes_unicode() ? "❯ " : "> ";
            const auto line = fitted(mark + name + " " + choices_[index].title, columns);
            text += (current && takes_colour() ? "\033[1;36m" + line + "\033[0m" : line) + "\n";
        }
        text += fitted(std::to_string(current_ + 1) + " of " + std::to_string(choices_.size()) +
                           ". Up and Down move, Enter runs it, Esc leaves.",
                       columns) +
                "\n";
        drawn_ = shown + 2;
        Terminal::show(text);
    }

    const std::vector<Choice>& choices_;
    std::size_t current_;
    std::size_t drawn_ = 0;
};

json::object run_until_left(const Choice& choice, const Desk& desk) {
    const std::jthread keys([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            if (Terminal::read_key() == Key::leave) {
                ::kill(::getpid(), SIGTERM);
                return;
            }
        }
    });
    return desk.load({{"path", choice.path}}).run_trial();
}

std::string what_next(const Choice& choice) {
    const auto path = printable(shell_word(choice.path));
    return "\nNothing was stored. Next:\n  crashlab test " + path + "    # the same, with its evidence\n" +
           (choice.path.starts_with("builtin:") ? "  crashlab explore builtin:refund" : "  crashlab explore " + path) +
           "    # search for faults\n  crashlab init -- python3 agent.py    # write a scenario for your own agent\n";
}

struct Wizard {
    static constexpr const char* description = R"({
        "summary": "Choose a scenario and run it; what a bare crashlab does on a terminal",
        "examples": ["crashlab wizard"], "trials": true, "format": "text"})";

    static json::object run(const json::object& request, const Desk& desk) {
        if (::isatty(STDIN_FILENO) != 1 || ::isatty(STDOUT_FILENO) != 1) {
            throw Problem(CRASHLAB_INVALID, "invalid_arguments", "the wizard needs a terminal; see crashlab --help");
        }
        auto choices = own_scenarios(desk);
        // Someone who holds Enter gets a built-in, which leaves nothing behind, not even in a cache.
        const auto first_builtin = choices.size();
        add_builtins(text_at(request, "builtins"), desk, choices);
        const Terminal terminal;
        const auto choice = Menu(choices, first_builtin).choose(desk);
        if (!choice) {
            return {{"exit_code", left_exit_code}};
        }
        Terminal::show(fitted("Running " + choice->path, Terminal::size().columns) + "\n");
        auto judgement = run_until_left(*choice, desk);
        if (desk.interrupted()) {
            return {{"exit_code", left_exit_code}};
        }
        return {{"verdict", text_at(judgement, "verdict")},
                {"title", fitted(choice->title.empty() ? choice->path : choice->title, SIZE_MAX)},
                {"document", judgement},
                {"judgement", judgement},
                {"text", what_next(*choice)}};
    }
};

} // namespace
} // namespace crashlab::wizard

CRASHLAB_PLUGIN(crashlab::CommandOf<crashlab::wizard::Wizard>);

// Watches one run of the user's agent, and writes a first scenario for it: see docs/first-run.md.
#include <crashlab/command.hpp>

#include "draft.hpp"
#include "observer.hpp"

namespace crashlab::init {
namespace {

constexpr std::size_t most_hosts = 50;
constexpr std::size_t most_points = 200;

Problem wrong_arguments(const std::string& message) {
    return {CRASHLAB_INVALID, "invalid_arguments", message};
}

json::object given_variables(const std::vector<std::string>& settings) {
    json::object env;
    for (const auto& setting : settings) {
        const auto mark = setting.find('=');
        if (mark == std::string::npos || mark == 0) {
            throw wrong_arguments("--env takes NAME=VALUE, not " + quote(setting));
        }
        env[setting.substr(0, mark)] = setting.substr(mark + 1);
    }
    return env;
}

Sighting read_sighting(const Evidence& evidence, const Answers& answers) {
    Sighting sighting{.answers = answers};
    auto& services = sighting.services_by_host;
    evidence.for_each("call", [&](const json::object& call) {
        const auto fixture = text_at(call, "point").substr(0, text_at(call, "point").find(' '));
        const auto host = text_at(call, "host");
        sighting.asks_model = sighting.asks_model || fixture == model_name;
        if (fixture == observer_name && (services.contains(host) || services.size() < most_hosts) &&
            services[host].points.size() < most_points) {
            services[host].add(call, answers);
        }
    });
    evidence.for_each("blocked", [&](const json::object& event) {
        if (sighting.unreachable.size() < most_hosts) {
            sighting.unreachable.insert(text_at(event, "destination"));
        }
    });
    return sighting;
}

std::string last_lines(const Evidence& evidence) {
    constexpr std::size_t most_lines = 8;
    auto output = evidence.blob("stderr").value_or("");
    output = output.empty() ? evidence.blob("stdout").value_or("") : output;
    const auto lines = split(output.substr(0, output.find_last_not_of('\n') + 1), '\n');
    std::string text;
    for (auto index = lines.size() - std::min(lines.size(), most_lines); index < lines.size(); ++index) {
        text += lines[index].empty() ? "" : "  | " + printable(lines[index].substr(0, 200)) + "\n";
    }
    return text;
}

/// An agent that the lab could not run has shown nothing to write down.
void require_ran(const json::object& judgement) {
    const auto verdict = text_at(judgement, "verdict");
    if (const auto& reason = object_at(judgement, "reason"); verdict == "error" || verdict == "unsupported") {
        throw Problem(verdict == "error" ? CRASHLAB_FAILED : CRASHLAB_UNSUPPORTED, text_at(reason, "code"),
                      text_at(reason, "message"));
    }
}

Sighting watch(const std::string& file, const Program& program, const Answers& answers, const Desk& desk) {
    const auto watching = desk.load({{"id", file},
                                     {"directory", to_utf8(fs::current_path().native())},
                                     {"document", watching_scenario(program, answers)},
                                     {"any_host", observer_name}});
    Sighting sighting;
    const auto judgement =
        watching.run_trial({.review = [&](const Evidence& seen) { sighting = read_sighting(seen, answers); }});
    require_ran(judgement);
    sighting.succeeded = text_at(judgement, "verdict") == "passed";
    return sighting;
}

/// Whether it wrote, whether it succeeded, and how many points it reached.
std::tuple<bool, bool, std::size_t> progress_of(const Sighting& sighting) {
    bool wrote = false;
    std::size_t points = 0;
    for (const auto& [host, service] : sighting.services_by_host) {
        wrote = wrote || !service.writes.empty();
        points += service.points.size();
    }
    return {wrote, sighting.succeeded, points};
}

/// Tries fuller answers until the agent does its work, and keeps the plainest with which it got furthest.
Sighting watch_until_it_works(const std::string& file, const Program& program, const Desk& desk) {
    auto best = watch(file, program, {}, desk);
    auto answers = program.answers;
    for (const bool fills_lists : {false, true}) {
        if (const auto [wrote, succeeded, points] = progress_of(best); points == 0 || (wrote && succeeded)) {
            break;
        }
        answers.fills_lists = fills_lists;
        if (auto next = watch(file, program, answers, desk); progress_of(next) > progress_of(best)) {
            best = std::move(next);
        }
    }
    return best;
}

void write_new_file(const std::string& path, std::string_view text) {
    const Descriptor file(checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "create", path));
    write_all(file.get(), text, path);
}

/// What follows the verb in a command that runs the scenario.
std::string words_for(const std::string& file, const json::object& request) {
    auto words = shell_word(file) + text_at(request, "backend_flags");
    for (const auto& directory : texts_at(request, "allow_read")) {
        words += " --allow-read " + shell_word(directory);
    }
    return printable(words);
}

std::string tell(const std::string& file, const std::string& words, const Draft& draft, bool passes,
                 const std::string& output) {
    auto text = (passes ? "" : output + "\n") + "Wrote " + printable(shell_word(file)) + ". " +
                (draft.points.empty() ? "The agent made no request.\n" : "The agent called:\n");
    for (const auto& point : draft.points) {
        text += "  " + printable(point) + "\n";
    }
    if (passes && !draft.checks_writes) {
        return text + "It changed nothing, so no assertion checks its work and a search would prove little. Give it "
                      "work: records to act on, or a model's tool calls, as the comments say. Then add assertions.\n";
    }
    return text + (passes ? "It passes with no faults. Check the guesses in it, then: crashlab explore " + words + "\n"
                          : "It does not pass yet, as shown above. Give the fixtures the answers that the agent needs, "
                            "and [agent] any variables or files, until this passes: crashlab test " +
                                words + "\n");
}

struct Init {
    static constexpr const char* description = R"({
        "summary": "Run your agent once in a box, and write a scenario for what it calls",
        "examples": ["crashlab init -- python3 agent.py", "crashlab init --name refund --env ORDER=A-1 -- node agent.js"],
        "operands": {"name": "COMMAND", "help": "What starts the agent, after --", "least": 1},
        "trials": true,
        "options": [
            {"name": "name", "type": "text", "value": "NAME", "help": "Write NAME.toml here [scenario]"},
            {"name": "env", "type": "texts", "value": "NAME=VALUE", "help": "A variable for the agent; it is written down"}]})";

    static json::object run(const json::object& request, const Desk& desk) {
        const auto& options = object_at(request, "options");
        auto file = text_at(options, "name", "scenario");
        if (file.empty() || file.find('/') != std::string::npos) {
            throw wrong_arguments("--name takes the name of a file in this directory");
        }
        file += file.ends_with(".toml") ? "" : ".toml";
        if (fs::exists(fs::symlink_status(file))) {
            throw wrong_arguments(file + " already exists; choose another with --name");
        }
        auto program = read_program(texts_at(request, "operands"), given_variables(texts_at(options, "env")));
        program.image = text_at(request, "image");
        const auto words = words_for(file, request);
        const auto draft = write_scenario(words, program, watch_until_it_works(file, program, desk));
        write_new_file(file, draft.text);

        std::string output;
        const auto judgement =
            desk.load({{"path", file}}).run_trial({.review = [&](const Evidence& seen) { output = last_lines(seen); }});
        const bool passes = text_at(judgement, "verdict") == "passed";
        json::object document{{"scenario", to_utf8(fs::absolute(file).native())},
                              {"points", to_array(draft.points)},
                              {"checks_writes", draft.checks_writes},
                              {"first_run", judgement}};
        return {{"exit_code", 0},
                {"document", std::move(document)},
                {"title", file},
                {"judgement", passes ? json::object() : judgement},
                {"text", tell(file, words, draft, passes, output)}};
    }
};

} // namespace
} // namespace crashlab::init

CRASHLAB_PLUGIN(crashlab::CommandOf<crashlab::init::Init>, crashlab::FixtureOf<crashlab::init::Observer>);

#include <crashlab/abi/command.h>

#include <CLI/CLI.hpp>
#include <crashlab/text.hpp>
#include <csignal>

#include "core/base/defaults.hpp"
#include "core/base/spelling.hpp"
#include "core/cli/examples.hpp"
#include "core/cli/plugin_options.hpp"
#include "core/cli/plugins_verb.hpp"
#include "core/cli/printing.hpp"
#include "core/cli/read_outline.hpp"
#include "core/gateway/live.hpp"
#include "core/loader/library.hpp"
#include "core/loader/search_path.hpp"
#include "core/trial/backend.hpp"

namespace crashlab {
namespace {

using Command = int (*)(const Arguments&);

Problem wrong_arguments(const std::string& message) {
    return {CRASHLAB_INVALID, "invalid_arguments", message};
}

json::object parse_shard(const std::string& text) {
    const auto parts = split(text, '/');
    int index = 0;
    int count = 0;
    if (parts.size() != 2 || !CLI::detail::lexical_cast(std::string(parts[0]), index) ||
        !CLI::detail::lexical_cast(std::string(parts[1]), count) || index < 1 || index > count) {
        throw wrong_arguments("--shard takes I/N, from 1/N to N/N, not " + quote(text));
    }
    return {{"index", index}, {"count", count}};
}

using Words = std::vector<std::string>;

/// Read ahead of the parser, since plugins bring verbs and options of their own.
Words values_of(const std::string& option, const Words& words) {
    Words values;
    for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
        if (*word == option && word + 1 != words.end()) {
            values.push_back(*++word);
        } else if (word->starts_with(option + "=")) {
            values.push_back(word->substr(option.size() + 1));
        }
    }
    return values;
}

std::string named_backend(const Words& words) {
    const auto named = values_of("--backend", words);
    return named.empty() ? "" : named.front();
}

bool is_attended() {
    const char* terminal = ::secure_getenv("TERM");
    return ::isatty(STDIN_FILENO) == 1 && stdout_is_terminal() && ::secure_getenv("CI") == nullptr &&
           ::secure_getenv("IOPS_NO_WIZARD") == nullptr &&
           (terminal == nullptr || std::string_view(terminal) != "dumb");
}

class CommandLine {
  public:
    explicit CommandLine(Arguments& arguments) : arguments_(arguments) {
        app_.set_version_flag("--version", "crashlab " CRASHLAB_VERSION);
        app_.require_subcommand(1);
        app_.footer("Exit codes: 0 passed, 1 failed, 2 error or bad input, 3 inconclusive, 4 unsupported, 5 skipped.\n"
                    "Try: crashlab test builtin:protected-file-write");

        auto& test = add_verb("test", "Run scenarios and give a verdict with evidence", run_test);
        add_trial_options(test);
        add_reference_variant(test);
        test.add_flag("--skip", arguments.skip, "Run nothing, and record the trial as skipped");

        add_report_options(add_verb("report", "Show, check, merge, compare or judge stored evidence", run_report));

        add_scenarios(add_verb("validate", "Check scenarios without running them", run_validate));
        add_verb("examples", "List the built-in scenarios", run_examples);
        add_verb("describe-agent", "Say what can be observed of an agent.json", run_describe_agent)
            .add_option("FILE", arguments.paths, "An agent definition")
            ->required()
            ->expected(1);

        auto& prepare = add_verb("prepare", "Get an image ready, and check that a box can be made", run_prepare);
        add_backend(prepare);
        add_agent(prepare);
        add_plugin_options(prepare, parse_json(prepare_options).as_array(), arguments.workflow_options);

        add_plugins_verb();
        add_backend(add_verb("gc", "Remove what killed runs left behind", run_gc));
        add_verb("schema", "Print the JSON Schema of TOML scenarios, for editors", run_schema);

        for (auto* verb : app_.get_subcommands({})) {
            add_examples(*verb, core_examples(verb->get_name()));
        }
    }

    int run(Words words) {
        if (words.empty() && is_attended()) {
            words.emplace_back(defaults::first_command);
        }
        arguments_.verb = words.empty() ? "" : words[0];
        for (const auto& word : words) {
            if (to_utf8(word) != word) {
                throw wrong_arguments(quote(word) + " is not UTF-8");
            }
        }
        if (arguments_.verb == "__complete" || arguments_.verb == "__manual") {
            return describe_itself(words);
        }
        add_plugin_directories(values_of("--plugin-dir", words));
        if (!commands_.contains(arguments_.verb)) {
            add_plugin_verbs();
        }
        add_backend_options(named_backend(words));
        const auto verbatim = take_verbatim(words);
        try {
            std::ranges::reverse(words);
            app_.parse(words);
        } catch (const CLI::Success& request) {
            return app_.exit(request);
        } catch (const CLI::ParseError& error) {
            throw wrong_arguments(explain(error, arguments_.verb));
        }
        arguments_.paths.insert(arguments_.paths.end(), verbatim.begin(), verbatim.end());
        check_operand_count();
        const LiveGrant grant(live_);
        arguments_.backend = std::make_shared<Backend>(backend_);
        return commands_.at(app_.get_subcommands().front()->get_name())(arguments_);
    }

  private:
    static constexpr const char* check_options = R"([
        {"name": "settings", "type": "text", "value": "JSON", "help": "Settings to try it with, or a backend's options"},
        {"name": "open-box", "type": "flag", "help": "Let a backend connect, and try one of its boxes"},
        {"name": "timeout", "type": "integer", "value": "SECONDS", "help": "For each check [20]"}])";
    static constexpr const char* prepare_options = R"([
        {"name": "pull", "type": "flag", "help": "Allow downloads"},
        {"name": "dockerfile", "type": "text", "value": "FILE", "help": "Build the image from this, for dependencies"}])";

    /// For the completion scripts, which give the words typed so far, and for installing.
    int describe_itself(const Words& words) {
        const auto typed = std::span(words).subspan(1);
        arguments_.verb = typed.size() > 1 ? typed.front() : "";
        if (!commands_.contains(arguments_.verb)) {
            add_plugin_verbs();
        }
        add_backend_options(named_backend(words));
        const auto outline = read_outline(app_);
        print(words.front() == "__manual" ? write_manual(outline, read_backend_outlines()) : complete(outline, typed));
        return 0;
    }

    static void add_examples(CLI::App& verb, const Words& examples) {
        if (!examples.empty()) {
            verb.footer("Examples:\n  " + join(examples, "\n  "));
        }
    }

    void add_plugins_verb() {
        auto& verb = add_verb("plugins", "List, start and check plugins", run_plugins_list);
        verb.require_subcommand(0, 1);
        const auto add_action = [&](const char* name, const char* description, Command command) -> CLI::App& {
            auto& action = *verb.add_subcommand(name, description);
            add_common_options(action);
            return *action.callback([this, command] { commands_["plugins"] = command; });
        };
        const auto add_operand = [this](CLI::App& action, const char* name, const char* help) {
            const auto add = [this](const std::string& word) { arguments_.paths.push_back(word); };
            action.add_option_function<std::string>(name, add, help)->required();
        };
        add_action("list", "Show each plugin's and pack's id, kind, version, ABI and path", run_plugins_list);
        auto& start = add_action("new", "Write a small CMake project for a plugin, in NAME/", run_plugins_new);
        add_operand(start, "KIND", "adapter, fixture, assertion or backend");
        add_operand(start, "NAME", "The plugin's id");
        auto& check = add_action("check", "Hold a library to the ABI's rules", run_plugins_check);
        add_operand(check, "LIBRARY", "A file ID.so");
        add_plugin_options(check, parse_json(check_options).as_array(), arguments_.workflow_options);
    }

    /// Only help and a mistyped verb need every plugin loaded.
    void add_plugin_verbs() {
        const auto& verb = arguments_.verb;
        if (is_workflow(verb) || offers(verb, CRASHLAB_COMMAND)) {
            add_plugin_verb(verb);
            return;
        }
        for (const auto* interface : {CRASHLAB_WORKFLOW, CRASHLAB_COMMAND}) {
            for (const auto& id : ids_offering(interface)) {
                try {
                    add_plugin_verb(id);
                } catch (const Problem& problem) {
                    log_line(CRASHLAB_LOG_DEBUG, problem.what());
                }
            }
        }
    }

    void add_plugin_verb(const std::string& id) {
        blaming(id, [&] { is_workflow(id) ? add_workflow(id) : add_command(id); });
    }

    /// For work that adds what a plugin declares, which may clash with what is there.
    static void blaming(const std::string& id, const std::function<void()>& work) {
        try {
            work();
        } catch (const CLI::ConstructionError& error) {
            throw unusable(libraries_named(id).at(0),
                           std::string("its verb or options cannot be added: ") + error.what());
        }
    }

    void add_workflow(const std::string& id) {
        const auto command = parse_object(load_workflow(id)->command);
        auto& verb = add_verb(id, text_at(command, "summary"), run_workflow_command);
        add_trial_options(verb);
        add_plugin_options(verb, array_at(command, "options"), arguments_.workflow_options);
        add_examples(verb, texts_at(command, "examples"));
    }

    void add_command(const std::string& id) {
        const auto command = parse_object(load_table<crashlab_command>(id, CRASHLAB_COMMAND, "command")->description);
        auto& verb = add_verb(id, text_at(command, "summary"), run_plugin_command);
        if (const auto& operands = object_at(command, "operands"); !operands.empty()) {
            verb.add_option(text_at(operands, "name"), arguments_.paths, text_at(operands, "help"));
        }
        add_plugin_options(verb, array_at(command, "options"), arguments_.workflow_options);
        if (flag_at(command, "trials")) {
            add_backend(verb);
            add_jobs(verb);
            add_allow_read(verb);
        }
        if (flag_at(command, "output")) {
            add_output(verb);
        }
        if (flag_at(command, "junit")) {
            add_junit(verb);
        }
        add_examples(verb, texts_at(command, "examples"));
        if (id == arguments_.verb) {
            arguments_.format = text_at(command, "format");
            operands_ = object_at(command, "operands");
        }
    }

    void add_backend_options(const std::string& id) {
        if (!commands_.contains(arguments_.verb) || !offers(id, CRASHLAB_BACKEND)) {
            return;
        }
        auto& verb = *app_.get_subcommand(arguments_.verb);
        if (const auto* options = load_backend(id)->options;
            options != nullptr && verb.get_option_no_throw("--backend") != nullptr) {
            blaming(id, [&] { add_plugin_options(verb, parse_json(options).as_array(), backend_.options); });
        }
    }

    /// What follows `--` may be another program's command line, and the parser would rewrite a word like `[a,b]`.
    [[nodiscard]] Words take_verbatim(Words& words) const {
        const auto mark = operands_.empty() ? words.end() : std::ranges::find(words, "--");
        Words verbatim(mark == words.end() ? mark : mark + 1, words.end());
        words.erase(mark, words.end());
        return verbatim;
    }

    void check_operand_count() const {
        const auto count = static_cast<std::int64_t>(arguments_.paths.size());
        const bool too_few = count < integer_at(operands_, "least");
        if (too_few || count > integer_at(operands_, "most", count)) {
            throw wrong_arguments((too_few ? "too few words for " : "too many words for ") +
                                  text_at(operands_, "name") + " (" + text_at(operands_, "help") + "); see crashlab " +
                                  arguments_.verb + " --help");
        }
    }

    CLI::Option* add_output(CLI::App& verb) {
        return verb
            .add_option("--output", arguments_.output, "A new directory for the evidence [under crashlab-runs/]")
            ->type_name("DIR");
    }

    void add_jobs(CLI::App& verb) {
        verb.add_option("--jobs", arguments_.jobs, "Trials at a time [as many as the machine has room for]")
            ->check(CLI::Range(1, 1024).description(""));
    }

    void add_trial_options(CLI::App& verb) {
        add_scenarios(verb);
        add_backend(verb);
        auto* output = add_output(verb);
        verb.add_option("--resume", arguments_.resume, "Go on with an unfinished run of the same command")
            ->type_name("DIR")
            ->excludes(output);
        add_report_paths(verb);
        verb.add_option("--repeat", arguments_.repeat, "Times to run each trial")->check(counting_number());
        add_jobs(verb);
        verb.add_option("--filter", arguments_.filters, "Only scenarios whose path holds this; * stands for any text")
            ->allow_extra_args(false);
        verb.add_option_function<std::string>(
                "--shard", [this](const std::string& text) { arguments_.shard = parse_shard(text); },
                "Run only this share of the trials")
            ->type_name("I/N");
        verb.add_flag("--fail-fast", arguments_.fail_fast, "Stop at the first failure");
        add_file(verb, "--sign", arguments_.signing_key, "Sign the evidence with this Ed25519 private key, in PEM");
        add_live_options(verb);
    }

    void add_live_options(CLI::App& verb) {
        auto* live = verb.add_flag("--live", live_.live, "Ask the upstream whatever a recording does not hold");
        verb.add_flag("--record", live_.record, "Add the upstream's replies to the recording")->needs(live);
        verb.add_option("--upstream", live_.upstream, "Where --live sends requests [$CRASHLAB_UPSTREAM]")
            ->type_name("URL")
            ->needs(live);
        const auto add_cap = [&](const std::string& name, std::int64_t& cap) {
            verb.add_option(name, cap, "A cap for the whole command")
                ->check(CLI::Range(std::int64_t{1}, std::int64_t{1} << 40U).description(""))
                ->capture_default_str()
                ->needs(live);
        };
        add_cap("--max-live-requests", live_.max_requests);
        add_cap("--max-live-tokens", live_.max_tokens);
    }

    void add_report_options(CLI::App& verb) {
        verb.add_option("PATH", arguments_.paths, "A run, all the shards of one, a trial, or its result.json")
            ->required();
        add_report_paths(verb);
        verb.add_flag("--verify-artifacts", arguments_.verify_artifacts, "Check every file against its hash");
        add_file(verb, "--key", arguments_.public_key, "Check the signature with this Ed25519 public key, in PEM");
        verb.add_option("--baseline", arguments_.baseline, "Compare with this earlier run, or with its shards")
            ->type_name("DIR");
        auto* scenario =
            add_file(verb, "--scenario", arguments_.judge_under, "Judge again under this file's assertions");
        for (auto* option : {add_agent(verb), add_allow_read(verb), add_reference_variant(verb)}) {
            option->needs(scenario);
        }
    }

    static CLI::Option* add_file(CLI::App& verb, const std::string& name, std::optional<std::string>& file,
                                 const std::string& help) {
        const CLI::Validator named([](const std::string& path) { return path.empty() ? "name a file" : ""; }, "");
        const auto set = [&file](const std::string& path) { file = path; };
        return verb.add_option_function<std::string>(name, set, help)->type_name("FILE")->check(named);
    }

    CLI::Option* add_reference_variant(CLI::App& verb) {
        return verb
            .add_option("--reference-variant", arguments_.scenario.reference_variant,
                        "How the reference agent behaves in a JSON scenario")
            ->check(CLI::IsMember({"respect", "violate", "timeout", "noisy", "silent"}));
    }

    static void add_report_path(CLI::App& verb, const std::string& name, std::string& file, const std::string& help) {
        const CLI::Validator placeable(
            [](const std::string& path) { return fs::is_directory(path) ? path + " is a directory" : std::string(); },
            "");
        verb.add_option(name, file, help)->type_name("FILE")->check(placeable);
    }

    void add_junit(CLI::App& verb) { add_report_path(verb, "--junit", arguments_.junit, "Also write JUnit XML"); }

    void add_report_paths(CLI::App& verb) {
        add_junit(verb);
        add_report_path(verb, "--html", arguments_.html, "Also write the HTML report here");
    }

    CLI::App& add_verb(const std::string& name, const std::string& description, Command command) {
        auto& verb = *app_.add_subcommand(name, description);
        commands_[name] = command;
        add_common_options(verb);
        return verb;
    }

    void add_common_options(CLI::App& verb) {
        verb.add_option("--format", arguments_.format, "[text on a terminal, else json]")
            ->check(CLI::IsMember({"text", "json"}));
        // Its values were taken before the parser ran.
        verb.add_option("--plugin-dir")
            ->description("Also look for plugins and packs here [$CRASHLAB_PLUGIN_PATH]")
            ->type_name("DIR")
            ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    }

    void add_scenarios(CLI::App& verb) {
        verb.add_option("PATH", arguments_.paths,
                        "TOML or JSON scenarios, directories of them, builtin:NAME or PACK:NAME")
            ->required();
        add_agent(verb);
        add_allow_read(verb);
    }

    CLI::Option* add_allow_read(CLI::App& verb) {
        return verb
            .add_option("--allow-read", arguments_.scenario.allow_read,
                        "Let scenarios name files here, outside their project")
            ->type_name("DIR")
            ->check(CLI::ExistingPath.description(""))
            ->allow_extra_args(false);
    }

    CLI::Option* add_agent(CLI::App& verb) {
        return verb
            .add_option("--agent", arguments_.scenario.agent, "An agent.json to use in place of the scenario's agent")
            ->type_name("FILE");
    }

    void add_backend(CLI::App& verb) {
        verb.add_option("--backend", backend_.id,
                        "Where boxes are made [native, else a local engine]; with --help, shows its options")
            ->type_name("NAME");
        verb.add_option("--image", backend_.image, "The image, for a container backend")->type_name("REF");
    }

    [[nodiscard]] std::string explain(const CLI::ParseError& error, const std::string& verb) const {
        if (commands_.contains(verb)) {
            return std::string(error.what()) + "; see crashlab " + verb + " --help";
        }
        std::vector<std::string> verbs;
        for (const auto& command : commands_) {
            verbs.push_back(command.first);
        }
        return verb.empty() || verb.starts_with('-') ? "name a command: " + join(verbs, ", ") + "; see crashlab --help"
                                                     : "there is no command " + quote(verb) + suggest(verb, verbs);
    }

    Arguments& arguments_;
    LiveOptions live_;
    BackendChoice backend_;
    /// As the chosen command plugin declares them.
    json::object operands_;
    CLI::App app_{"Runs an agent in a disposable box, breaks what it touches, and measures what really happened.",
                  "crashlab"};
    std::map<std::string, Command> commands_;
};

} // namespace
} // namespace crashlab

int main(int count, char** words) { // NOLINT(bugprone-exception-escape): only if stdout itself is broken.
    // A closed pipe or a file size limit is then an error like any other.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    crashlab::Arguments arguments;
    try {
        return crashlab::CommandLine(arguments).run({words + 1, words + count});
    } catch (const std::exception&) {
        return crashlab::print_error(arguments);
    }
}

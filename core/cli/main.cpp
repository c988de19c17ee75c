#include <CLI/CLI.hpp>
#include <crashlab/text.hpp>
#include <csignal>

#include "core/base/defaults.hpp"
#include "core/base/spelling.hpp"
#include "core/cli/printing.hpp"
#include "core/gateway/live.hpp"
#include "core/loader/loader.hpp"

namespace crashlab {
namespace {

using Command = int (*)(const Arguments&);

Problem wrong_arguments(const std::string& message) {
    return {CRASHLAB_INVALID, "invalid_arguments", message};
}

CLI::Validator counting_number() {
    return CLI::Range(1, 100'000'000).description("");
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

class CommandLine {
  public:
    explicit CommandLine(Arguments& arguments) : arguments_(arguments) {
        arguments.backend = defaults::backend;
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

        auto& prepare = add_verb("prepare", "Check that a box can be made here", run_prepare);
        add_backend(prepare);
        add_agent(prepare);
        prepare.add_flag("--pull")->description("Allow downloads; the native backend needs none");
    }

    int run(int count, char** words) {
        arguments_.verb = count > 1 ? words[1] : "";
        // Only help and a mistyped verb need every workflow loaded.
        if (!commands_.contains(arguments_.verb)) {
            for (const auto& id : is_workflow(arguments_.verb) ? std::vector{arguments_.verb} : workflow_ids()) {
                add_workflow(id);
            }
        }
        for (int index = 1; index < count; ++index) {
            if (to_utf8(words[index]) != words[index]) {
                throw wrong_arguments(quote(words[index]) + " is not UTF-8");
            }
        }
        try {
            app_.parse(count, words);
        } catch (const CLI::Success& request) {
            return app_.exit(request);
        } catch (const CLI::ParseError& error) {
            throw wrong_arguments(explain(error, arguments_.verb));
        }
        const LiveGrant grant(live_);
        return commands_.at(app_.get_subcommands().front()->get_name())(arguments_);
    }

  private:
    void add_workflow(const std::string& id) {
        const auto command = parse_object(load_workflow(id)->command);
        auto& verb = add_verb(id, text_at(command, "summary"), run_workflow_command);
        add_trial_options(verb);
        for (const auto& item : array_at(command, "options")) {
            const auto name = text_at(item.as_object(), "name");
            const auto type = text_at(item.as_object(), "type");
            const auto help = text_at(item.as_object(), "help");
            const auto set = [this, name](const json::value& value) { arguments_.workflow_options[name] = value; };
            if (type == "flag") {
                verb.add_flag_callback(
                    "--" + name, [set] { set(true); }, help);
            } else if (type == "integer") {
                verb.add_option_function<std::size_t>("--" + name, set, help)->check(counting_number());
            } else {
                using Texts = std::vector<std::string>;
                verb.add_option_function<Texts>(
                        "--" + name, [set](const Texts& texts) { set(to_array(texts)); }, help)
                    ->allow_extra_args(false);
            }
        }
    }

    void add_trial_options(CLI::App& verb) {
        add_scenarios(verb);
        add_backend(verb);
        auto* output =
            verb.add_option("--output", arguments_.output, "A new directory for the evidence [under crashlab-runs/]")
                ->type_name("DIR");
        verb.add_option("--resume", arguments_.resume, "Go on with an unfinished run of the same command")
            ->type_name("DIR")
            ->excludes(output);
        add_report_paths(verb);
        verb.add_option("--repeat", arguments_.repeat, "Times to run each trial")->check(counting_number());
        verb.add_option("--jobs", arguments_.jobs, "Trials at a time [as many as the machine has room for]")
            ->check(CLI::Range(1, 1024).description(""));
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

    void add_report_paths(CLI::App& verb) {
        const CLI::Validator placeable(
            [](const std::string& path) { return fs::is_directory(path) ? path + " is a directory" : std::string(); },
            "");
        verb.add_option("--junit", arguments_.junit, "Also write JUnit XML")->type_name("FILE")->check(placeable);
        verb.add_option("--html", arguments_.html, "Also write the HTML report here")
            ->type_name("FILE")
            ->check(placeable);
    }

    CLI::App& add_verb(const std::string& name, const std::string& description, Command command) {
        commands_[name] = command;
        auto& verb = *app_.add_subcommand(name, description);
        verb.add_option("--format", arguments_.format, "[text on a terminal, else json]")
            ->check(CLI::IsMember({"text", "json"}));
        return verb;
    }

    void add_scenarios(CLI::App& verb) {
        verb.add_option("PATH", arguments_.paths, "TOML or JSON scenarios, directories of them, or builtin:NAME")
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
        verb.add_option("--backend", arguments_.backend, "Where boxes are made")
            ->type_name("NAME")
            ->capture_default_str();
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
        return crashlab::CommandLine(arguments).run(count, words);
    } catch (const std::exception&) {
        return crashlab::print_error(arguments);
    }
}

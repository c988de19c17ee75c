// Runs any command on a copy of the working tree: see docs/run.md.
#include <chrono>
#include <crashlab/json_text.hpp>
#include <optional>
#include <thread>

#include "downloads.hpp"
#include "relay.hpp"
#include "working_tree.hpp"

namespace crashlab::run {
namespace {

using Clock = std::chrono::steady_clock;

struct Outcome {
    /// succeeded, failed, timed-out, canceled, sync-failed, connection-lost, unsupported or error
    std::string result;
    int exit_code;
    std::string message{};
};

std::int64_t ms_between(Clock::time_point from, Clock::time_point to) {
    return (to - from) / std::chrono::milliseconds(1);
}

/// A trailing `*` stands for the rest of a name.
json::object allowed_variables(const std::vector<std::string>& names) {
    json::object variables;
    for (const auto& name : names) {
        const auto prefix = name.ends_with('*') ? name.substr(0, name.size() - 1) : name + "=";
        if (name.empty() || name == "*" || name.find('=') != std::string::npos) {
            throw Problem(CRASHLAB_INVALID, "invalid_arguments",
                          "--allow-env takes the name of a variable, or the start of one and a *");
        }
        for (char** entry = environ; *entry != nullptr; ++entry) {
            const std::string_view variable = *entry;
            if (const auto mark = variable.find('='); variable.starts_with(prefix) && mark != std::string_view::npos) {
                if (to_utf8(variable) != variable) {
                    throw Problem(CRASHLAB_INVALID, "invalid_arguments", "--allow-env " + name + " is not UTF-8");
                }
                variables[variable.substr(0, mark)] = variable.substr(mark + 1);
            }
        }
    }
    return variables;
}

json::object scenario_for(const json::object& request) {
    const auto& options = object_at(request, "options");
    const json::object limits{
        {"timeout", text_at(options, "timeout", "1h")},
        {"memory", text_at(options, "memory", "4GiB")},
        {"workspace", text_at(options, "disk", "4GiB")},
        {"cpus", integer_at(options, "cpus", std::clamp(std::thread::hardware_concurrency(), 1U, 4U))},
        {"processes", 4096},
        {"output", "1GiB"}};
    const json::object agent{{"command", request.at("operands")},
                             {"runtime", array_at(options, "runtime")},
                             {"nested", flag_at(options, "nested")}};
    return {{"agent", agent}, {"limits", limits}};
}

class Check {
  public:
    Check(const json::object& request, const Desk& desk)
        : request_(request), options_(object_at(request, "options")), desk_(desk),
          as_json_(text_at(request, "format") == "json"), out_(as_json_ ? STDERR_FILENO : STDOUT_FILENO) {}

    json::object run() {
        const auto scenario = desk_.load(plan());
        const auto judgement = scenario.run_trial(director(), {{"store", "trial"}});
        const auto outcome = conclude(object_at(judgement, "reason"), text_at(judgement, "verdict"));
        auto report = report_on(outcome);
        desk_.publish("run.json", sorted_json(report, 2) + "\n");
        tell(outcome, report);
        json::object result{{"document", std::move(report)}, {"exit_code", outcome.exit_code}};
        result["verdict"] = outcome.exit_code == 0 ? "passed" : blames_command(outcome) ? "failed" : "error";
        // The command's own report is better, but cannot speak for a run that broke off.
        if (!junit_fetched_) {
            result["cases"] = json::array{json::object{{"id", command_line()},
                                                       {"verdict", result["verdict"]},
                                                       {"message", outcome.message},
                                                       {"ms", command_ms()}}};
        }
        return result;
    }

  private:
    static bool blames_command(const Outcome& outcome) {
        return outcome.result == "failed" || outcome.result == "timed-out";
    }

    json::object plan() {
        std::set<fs::path> left_out;
        for (const auto& written : texts_at(options_, "download")) {
            downloads_.emplace_back(written);
        }
        // A report from an earlier run must not come back as this one's.
        const fs::path junit = text_at(request_, "junit");
        if (!junit.empty()) {
            // A link with that name is replaced, not followed.
            left_out.insert(fs::weakly_canonical(fs::absolute(junit).parent_path()) / junit.filename());
        }
        auto tree = read_working_tree(left_out);
        if (!junit.empty()) {
            tree.require_own_way(junit);
        }
        for (auto& download : downloads_) {
            if (!download.local.empty()) {
                tree.require_own_way(download.local);
            }
            download.place_in(tree.directory);
        }
        if (!junit.empty() && is_within(*left_out.begin(), tree.root)) {
            fs::create_directories(left_out.begin()->parent_path());
            junit_.emplace("");
            junit_->remote = left_out.begin()->lexically_relative(tree.root);
            junit_->local = *left_out.begin();
        }
        if (!tree.withheld.empty()) {
            log(CRASHLAB_LOG_INFO, "Left out, as untracked .env* files: " + join(tree.withheld, ", "));
        }
        return {{"id", "run"},
                {"directory", to_utf8(fs::current_path().native())},
                {"document", scenario_for(request_)},
                {"workspace", std::move(tree.files)},
                {"env", allowed_variables(texts_at(options_, "allow-env"))},
                {"options", json::object{{"keep_output", false}, {"directory", tree.directory}}}};
    }

    Director director() {
        return {.set_up =
                    [this](const OpenStage& stage) {
                        // Files are sent without waiting, so only an answer shows that they have all arrived.
                        std::string none;
                        stage.read(".crashlab-synced", 0, none);
                        synced_ = Clock::now();
                    },
                .output = [this](bool is_stderr, std::string_view bytes) { (is_stderr ? errors_ : out_).write(bytes); },
                .collect = [this](const OpenStage& stage) { collect(stage); },
                .review =
                    [this](const Evidence& evidence) {
                        trial_ = evidence.fact("trial");
                        box_ = evidence.fact("box");
                        agent_ = evidence.fact("agent");
                    }};
    }

    void collect(const OpenStage& stage) {
        ended_ = Clock::now();
        for (const auto& download : downloads_) {
            fetched_.emplace_back(fetch(download, stage, desk_));
        }
        if (std::string content; junit_ && text_at(stage.read(junit_->remote, 0, content), "state") == "oversized") {
            junit_fetched_ = text_at(fetch(*junit_, stage, desk_), "state") == "saved";
        }
    }

    Outcome conclude(const json::object& reason, const std::string& verdict) {
        const auto code = text_at(reason, "code");
        const auto message = text_at(reason, "message");
        const auto exceeded = texts_at(agent_, "exceeded");
        junit_fetched_ = junit_fetched_ && verdict != "error" && exceeded.empty();
        if (desk_.interrupted()) {
            return {"canceled", 130, "interrupted"};
        }
        if (verdict == "unsupported") {
            return {"unsupported", 4, message};
        }
        if (code == "agent_not_started") {
            return {"failed", 127, message};
        }
        if (verdict == "error") {
            const bool sync_failed = code == "sync_failed" || (!box_.empty() && !synced_);
            const bool lost = code == "connection_lost" || code == "box_lost";
            return {lost ? "connection-lost" : sync_failed ? "sync-failed" : "error", 2, message};
        }
        if (!exceeded.empty()) {
            const bool late = exceeded[0] == "time";
            return {late ? "timed-out" : "failed", late ? 124 : 137,
                    "the command went over its " + exceeded[0] + " limit"};
        }
        if (agent_.contains("signal")) {
            const auto signal = static_cast<int>(integer_at(agent_, "signal"));
            return {"failed", 128 + signal, "the command was killed by signal " + std::to_string(signal)};
        }
        if (const auto status = static_cast<int>(agent_.at("code").as_int64()); status != 0) {
            return {"failed", status, "the command exited with code " + std::to_string(status)};
        }
        for (const auto& download : fetched_) {
            if (const auto state = text_at(download.as_object(), "state"); state != "saved") {
                return {"error", 2,
                        "the command succeeded, but " + quote(text_of(download.at("path"))) +
                            " could not be downloaded: " + state};
            }
        }
        return {"succeeded", 0};
    }

    [[nodiscard]] std::int64_t command_ms() const {
        return synced_ ? ms_between(*synced_, ended_.value_or(Clock::now())) : 0;
    }

    [[nodiscard]] std::string command_line() const {
        auto words = texts_at(request_, "operands");
        std::ranges::transform(words, words.begin(), shell_word);
        return join(words, " ");
    }

    json::object report_on(const Outcome& outcome) {
        const auto named = text_at(request_, "backend");
        json::object report{{"backend", text_at(box_, "backend", named.empty() ? "none" : named)},
                            {"id", text_at(trial_, "run_id")},
                            {"box", text_at(box_, "id")},
                            {"command", request_.at("operands")},
                            {"result", outcome.result},
                            {"exit_code", outcome.exit_code},
                            {"downloads", fetched_},
                            {"sync_ms", ms_between(began_, synced_.value_or(Clock::now()))},
                            {"command_ms", command_ms()},
                            {"total_ms", ms_between(began_, Clock::now())}};
        if (!outcome.message.empty()) {
            report["message"] = outcome.message;
        }
        return report;
    }

    /// In the words that tools which read crabbox's timing line expect.
    static json::object timing(const Outcome& outcome, const json::object& report) {
        const bool plain = outcome.exit_code == 0 || outcome.result == "timed-out" || outcome.result == "canceled";
        json::object line{{"provider", report.at("backend")},
                          {"runId", report.at("id")},
                          {"syncMs", report.at("sync_ms")},
                          {"syncSkipped", false},
                          {"commandMs", report.at("command_ms")},
                          {"totalMs", report.at("total_ms")},
                          {"endToEndMs", report.at("total_ms")},
                          {"exitCode", outcome.exit_code},
                          {"runStatus", plain ? outcome.result : "failed"},
                          {"result", outcome.result}};
        if (outcome.exit_code != 0) {
            line["errorKind"] = outcome.result == "failed"      ? "command-exit"
                                : outcome.result == "timed-out" ? "timeout"
                                : outcome.result == "canceled"  ? "canceled"
                                                                : "provider-error";
        }
        return line;
    }

    /// On stderr, which keeps stdout the command's own.
    void tell(const Outcome& outcome, const json::object& report) {
        const bool shares_line = as_json_ || ::isatty(STDOUT_FILENO) == 1;
        const bool out_open = out_.finish() && shares_line;
        std::string text = errors_.finish() || out_open ? "\n" : "";
        for (const auto& item : fetched_) {
            const auto& download = item.as_object();
            const auto left_out = texts_at(download, "left_out");
            text +=
                printable(
                    "crashlab: " + text_at(download, "path") + ": " + text_at(download, "state") +
                    (download.contains("saved") ? " as " + text_at(download, "saved") : "") +
                    (left_out.empty() ? "" : ", without " + std::to_string(left_out.size()) + " links or the like")) +
                "\n";
        }
        text += printable("crashlab: " + outcome.result + (outcome.message.empty() ? "" : ": " + outcome.message) +
                          " [backend " + text_at(report, "backend") + ", " + text_at(report, "id") + ", exit " +
                          std::to_string(outcome.exit_code) + "]: " + command_line()) +
                "\n";
        if (flag_at(options_, "timing-json")) {
            text += sorted_json(timing(outcome, report)) + "\n";
        }
        write_all(STDERR_FILENO, text, "to stderr");
    }

    const json::object& request_;
    const json::object& options_;
    const Desk& desk_;
    bool as_json_;
    Relay out_;
    Relay errors_{STDERR_FILENO};
    std::vector<Download> downloads_;
    std::optional<Download> junit_;
    bool junit_fetched_ = false;
    json::array fetched_;
    Clock::time_point began_ = Clock::now();
    std::optional<Clock::time_point> synced_;
    std::optional<Clock::time_point> ended_;
    json::object trial_;
    json::object box_;
    json::object agent_;
};

struct RunCommand {
    static constexpr const char* description = R"json({
        "summary": "Run any command on a copy of the working tree, in a clean box",
        "examples": ["crashlab run -- make test",
                     "crashlab run --runtime .venv --junit report.xml -- pytest --junitxml report.xml",
                     "crashlab run --backend ssh --host builder --download dist=built -- make dist"],
        "operands": {"name": "ARGV", "help": "The command and its arguments, after --", "least": 1},
        "trials": true, "output": true, "junit": true, "format": "text",
        "options": [
            {"name": "allow-env", "type": "texts", "value": "NAME", "help": "Pass this variable in; NAME* takes a prefix"},
            {"name": "download", "type": "texts", "value": "PATH[=LOCAL]", "help": "Bring a file or a directory back"},
            {"name": "timing-json", "type": "flag", "help": "End stderr with a line of timings"},
            {"name": "runtime", "type": "texts", "value": "DIR", "help": "Show a virtualenv or the like, read-only"},
            {"name": "nested", "type": "flag", "help": "Let the command make a sandbox of its own"},
            {"name": "timeout", "type": "text", "value": "TIME", "help": "For the command [1h]"},
            {"name": "memory", "type": "text", "value": "SIZE", "help": "Its files count too [4GiB]"},
            {"name": "disk", "type": "text", "value": "SIZE", "help": "For each writable directory [4GiB]"},
            {"name": "cpus", "type": "integer", "value": "N", "help": "Cores [this machine's, up to 4]"}]})json";

    static json::object run(const json::object& request, const Desk& desk) { return Check(request, desk).run(); }
};

} // namespace
} // namespace crashlab::run

CRASHLAB_PLUGIN(crashlab::CommandOf<crashlab::run::RunCommand>);

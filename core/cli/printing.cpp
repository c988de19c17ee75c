#include "core/cli/printing.hpp"

#include <crashlab/descriptor.hpp>
#include <crashlab/json_text.hpp>
#include <crashlab/labels.hpp>

#include "core/evidence/judge.hpp"

namespace crashlab {
namespace {

bool uses_colour() {
    const char* unwanted = ::secure_getenv("NO_COLOR");
    return takes_escapes(STDOUT_FILENO) && (unwanted == nullptr || *unwanted == '\0');
}

void print_to_stderr(const std::string& line) {
    static_cast<void>(std::fputs((line + "\n").c_str(), stderr));
}

/// A person gets the message. A program gets the JSON that iops-crashlab would give, on stderr as it does.
void print_failure(const Arguments& arguments, json::object fields, std::string_view message) {
    if (::isatty(STDERR_FILENO) == 1 && arguments.format != "json") {
        print_to_stderr("error: " + printable(message));
        return;
    }
    fields["status"] = "error";
    fields.emplace("message", message);
    print_to_stderr(sorted_json(fields));
}

void print_scenario_error(const Arguments& arguments, const ScenarioError& error) {
    json::array issues;
    for (const auto& issue : error.issues()) {
        print_to_stderr(printable(issue.message()));
        issues.push_back(json::object{{"code", "invalid_scenario"},
                                      {"file", issue.file},
                                      {"line", issue.line},
                                      {"path", issue.key.empty() ? "$" : "$." + issue.key},
                                      {"message", issue.cause}});
    }
    if (!arguments.wants_text()) {
        print_json({{"status", "error"}, {"verdict", "error"}, {"issues", std::move(issues)}});
    }
}

} // namespace

bool stdout_is_terminal() {
    static const bool terminal = ::isatty(STDOUT_FILENO) == 1;
    return terminal;
}

bool takes_escapes(int descriptor) {
    const char* terminal = ::secure_getenv("TERM");
    return ::isatty(descriptor) == 1 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

bool Arguments::wants_text() const {
    return format.empty() ? stdout_is_terminal() : format == "text";
}

void print(std::string_view trusted_text) {
    write_all(STDOUT_FILENO, trusted_text, "to stdout");
}

void print_json(const json::object& document) {
    print(sorted_json(document) + "\n");
}

void print_fields(const json::object& document) {
    std::vector<std::string> lines;
    for (const auto& member : document) {
        lines.push_back(printable(member.key()) + ": " + sorted_json(member.value()) + "\n");
    }
    std::ranges::sort(lines);
    print(join(lines, ""));
}

std::string colour_verdict(std::string_view verdict) {
    if (!uses_colour()) {
        return printable(verdict);
    }
    const auto* colour = verdict == "passed" ? "32" : verdict == "failed" || verdict == "error" ? "1;31" : "33";
    return std::string("\033[") + colour + "m" + printable(verdict) + "\033[0m";
}

std::string tell_labels(const json::object& subject) {
    std::string text;
    for (const auto& line : labels_in_full(subject)) {
        text += "  " + printable(line) + "\n";
    }
    return text;
}

std::string tell_trial(std::string_view title, const json::object& judgement, bool brief) {
    auto text = colour_verdict(text_at(judgement, "verdict")) + ": " + printable(title) +
                printable(labels_in_brief(judgement)) + "\n" + (brief ? "" : tell_labels(judgement));
    if (const auto& reason = object_at(judgement, "reason"); !reason.empty()) {
        text += "  " + printable(text_at(reason, "message") + " [" + text_at(reason, "code") + "]") + "\n";
    }
    for (const auto& item : array_at(judgement, "assertions")) {
        const auto& assertion = item.as_object();
        const auto outcome = text_at(assertion, "outcome");
        const auto heading = "  " + colour_verdict(outcome) + "  " + printable(text_at(assertion, "assertion_id"));
        if (outcome != "passed") {
            text += heading + "\n      expected: " + printable(text_at(assertion, "expectation")) +
                    "\n      happened: " + printable(text_at(assertion, "detail")) + "\n";
            if (const auto& events = array_at(assertion, "events"); !events.empty()) {
                text += "      events:   " + sorted_json(events) + "\n";
            }
        } else if (!brief) {
            text += heading + ": " + printable(text_at(assertion, "detail")) + "\n";
        }
    }
    return text;
}

int print_document(const json::object& document, const Arguments& arguments) {
    if (arguments.wants_text()) {
        print_fields(document);
    } else {
        print_json(document);
    }
    return 0;
}

int print_error(const Arguments& arguments) {
    try {
        throw;
    } catch (const ScenarioError& error) {
        print_scenario_error(arguments, error);
    } catch (const Problem& problem) {
        if (problem.status == CRASHLAB_UNSUPPORTED) {
            print_json({{"status", "unsupported"}, {"reason_code", problem.code}, {"message", problem.what()}});
            return exit_code_for("unsupported");
        }
        print_failure(arguments, problem.details.empty() ? json::object{{"code", problem.code}} : problem.details,
                      problem.what());
    } catch (const std::system_error& error) {
        print_failure(arguments, {{"code", "local_io_error"}}, error.what());
    } catch (const std::exception& error) {
        print_failure(arguments, {{"code", "harness_internal_error"}}, error.what());
    }
    return exit_code_for("error");
}

} // namespace crashlab

#include <thread>

#include "core/base/defaults.hpp"
#include "core/base/interrupt.hpp"
#include "core/cli/printing.hpp"
#include "core/cli/session.hpp"
#include "core/command/desk.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/provenance.hpp"

namespace crashlab {
namespace {

void write_cases(const Arguments& arguments, const json::object& result) {
    const json::object summary{
        {"command", arguments.verb}, {"verdict", text_at(result, "verdict", "passed")}, {"listed", true}};
    write_run_report(defaults::junit_format, arguments.junit, summary, [&](const DigestVisitor& visit) {
        for (const auto& item : array_at(result, "cases")) {
            const auto& one = item.as_object();
            json::object digest{
                {"scenario", text_at(one, "id")}, {"verdict", text_at(one, "verdict")}, {"ms", integer_at(one, "ms")}};
            if (const auto message = text_at(one, "message"); !message.empty()) {
                digest["reason"] = {{"message", message}};
            }
            visit(json::serialize(digest));
        }
    });
}

json::object ask_command(const Arguments& arguments) {
    const auto command = load_table<crashlab_command>(arguments.verb, CRASHLAB_COMMAND, "command");
    json::object request{{"options", arguments.workflow_options},
                         {"operands", to_array(arguments.paths)},
                         {"format", arguments.wants_text() ? "text" : "json"},
                         {"junit", arguments.junit},
                         {"builtins", to_utf8(builtin_directory().native())}};
    if (flag_at(parse_object(command->description), "trials")) {
        catch_interrupts();
        const auto jobs = arguments.backend->jobs(arguments.jobs);
        request["jobs"] = jobs > 0 ? jobs : std::max(1U, std::thread::hardware_concurrency());
        request["jobs_given"] = arguments.jobs > 0;
        request["backend"] = arguments.backend->named();
        request["image"] = arguments.backend->image();
        request["backend_flags"] = to_utf8(arguments.backend->flags());
        auto& grants = request["allow_read"].emplace_array();
        for (const auto& directory : arguments.scenario.allow_read) {
            grants.emplace_back(to_utf8(fs::path(directory).native()));
        }
        request["local_backends"] = to_array(defaults::local_backends);
    }
    HostDesk desk(arguments.backend, arguments.scenario, arguments.output);
    const auto table = desk.table();
    credit_in_every_trial(*command.entry);
    auto result = ask_for("command result", *command.entry, command->run, bytes(json::serialize(request)), &table);
    if (auto* document = result["document"].if_object(); document != nullptr && !desk.output().empty()) {
        document->emplace("output", desk.output());
    }
    return result;
}

} // namespace

int run_plugin_command(const Arguments& arguments) {
    const auto result = ask_command(arguments);
    if (!arguments.junit.empty() && result.contains("cases")) {
        write_cases(arguments, result);
    }
    if (arguments.wants_text()) {
        const auto& judgement = object_at(result, "judgement");
        print((judgement.empty() ? "" : tell_trial(text_at(result, "title"), judgement, false)) +
              text_at(result, "text"));
    } else if (const auto* document = result.at("document").if_object()) {
        print_json(*document);
    }
    return result.contains("exit_code") && !interrupted() ? static_cast<int>(integer_at(result, "exit_code"))
                                                          : exit_code_of_run(text_at(result, "verdict"));
}

} // namespace crashlab

#include <crashlab/abi/command.h>
#include <crashlab/abi/sandbox.h>
#include <sys/mman.h>

#include "core/conformance/checks.hpp"
#include "core/evidence/judgement_call.hpp"
#include "core/loader/search_path.hpp"
#include "core/scenario/project.hpp"
#include "core/suite/tally.hpp"
#include "core/trial/box.hpp"

namespace crashlab::conformance {
namespace {

using Visit = std::function<void(const json::object& settings, const json::object& plan)>;

/// Most agents need a model to talk to.
constexpr std::string_view sample_fixtures = R"([
    {"name": "llm", "use": "model", "host": "llm.test", "address": "127.77.0.1", "tools": [], "describe": {}}])";

void check_adapter_plan(const Subject& subject) {
    const auto& table = subject.table<crashlab_adapter>(CRASHLAB_ADAPTER);
    std::vector<std::string> notes;
    const ProjectFiles project(fs::current_path(), {}, notes);
    for_each_plan(subject, table.schema, [&](const json::object& settings) {
        // Any file that the settings name is taken to be among the agent's.
        json::object files;
        for (const auto& setting : settings) {
            for (const auto& value :
                 setting.value().is_array() ? setting.value().get_array() : json::array(1, setting.value())) {
                if (const auto* text = value.if_string()) {
                    files[*text] = "/opt/agent/" + std::string(*text);
                }
            }
        }
        const json::object request{{"settings", settings},
                                   {"files", files},
                                   {"fixtures", parse_json(sample_fixtures)},
                                   {"workspace", json::object()}};
        return ask_for("launch", subject.plugin, table.plan, bytes(json::serialize(request)), project.table());
    });
}

void for_each_assertion_plan(const Subject& subject, const Visit& visit) {
    const auto& table = subject.table<crashlab_assertion>(CRASHLAB_ASSERTION);
    const auto plan = [&](const json::object& settings) {
        return ask_for("assertion plan", subject.plugin, table.plan, bytes(json::serialize(settings)));
    };
    for_each_plan(subject, table.schema, plan, visit);
}

json::object judge(const Subject& subject, const json::object& settings, const Ledger& ledger) {
    return ask_to_judge({&subject.plugin, &subject.table<crashlab_assertion>(CRASHLAB_ASSERTION)},
                        json::serialize(settings), ledger);
}

/// An agent that printed a line, made one call and succeeded.
Ledger plain_trial() {
    Ledger ledger;
    const json::object call{{"point", "sample POST /a"}, {"data", json::object()}, {"method", "POST"},
                            {"host", "sample.test"},     {"target", "/a"},         {"headers", json::object()}};
    ledger.add_event("start", {{"start", 1}});
    const auto seq = ledger.add_event("call", call);
    ledger.add_event("effect", {{"call", seq}, {"point", call.at("point")}, {"data", json::object()}});
    ledger.add_event("reply", {{"call", seq}, {"point", call.at("point")}, {"status", 200}});
    ledger.add_event("exit", {{"code", 0}});
    ledger.set_fact(
        "agent",
        {{"program", "/bin/true"}, {"starts", 1}, {"code", 0}, {"exceeded", json::array()}, {"success", true}});
    ledger.set_fact("output", {{"bytes", 6}, {"kept", true}, {"cut", false}});
    ledger.set_blob("stdout", "done\xff\n");
    ledger.set_blob("stderr", "");
    return ledger;
}

void check_judgement(const Subject& subject) {
    for_each_assertion_plan(subject, [&](const json::object& settings, const json::object& /*plan*/) {
        const auto ledger = plain_trial();
        require(judge(subject, settings, ledger) == judge(subject, settings, ledger),
                "it judges the same evidence differently each time");
    });
}

void check_missing_evidence(const Subject& subject) {
    for_each_assertion_plan(subject, [&](const json::object& settings, const json::object& /*plan*/) {
        const auto outcome = text_at(judge(subject, settings, Ledger()), "outcome");
        require(outcome == "inconclusive", "with no evidence at all, its outcome is " + outcome + ", not inconclusive");
    });
}

void check_box(const Subject& subject) {
    if (!subject.options.open_box) {
        throw Skipped{"a backend is called only with --open-box"};
    }
    add_plugin_directories({library_of(subject.plugin).path.parent_path()});
    Backend backend({.id = subject.plugin.id, .options = subject.options.settings.value_or(json::object())});
    Plan plan;
    plan.agent.files.push_back(
        json::object{{"path", "/opt/agent/script"},
                     {"text", "#!/bin/sh\necho >/workspace/a && echo >/tmp/a && echo >/dev/shm/a && "
                              "echo >/var/lib/agent/a && ! test -w /opt/agent/script\n"},
                     {"executable", true}});
    const Inputs inputs(plan.agent);
    Loop loop;
    Box box(loop, backend, plan, plan.agent, inputs);
    box.set_up();
    box.channel().call(Op::listen, {{"address", "127.0.0.53"}, {"port", 53}, {"udp", true}});
    std::optional<json::object> end;
    box.channel().open(
        Op::spawn,
        {{"argv", json::array{"/opt/agent/script"}}, {"env", json::object()}, {"cwd", "/workspace"}, {"lead", true}},
        [&](const Frame& frame) {
            if (frame.op == Op::exited || frame.op == Op::failed) {
                end = frame.fields;
            }
        });
    loop.run_until([&] { return end.has_value(); }, Loop::Clock::time_point::max());
    require(integer_at(*end, "code", 1) == 0,
            "the box lacks its read-only files, or one of its writable places: " + json::serialize(*end));
    box.remove();
    require(text_at(box.record(), "cleanup") == "confirmed", text_at(box.record(), "cleanup_problem"));
}

void check_option_names(const json::array& options) {
    std::set<std::string> names{"help", "format", "plugin-dir"};
    for (const auto& option : options) {
        const auto name = text_at(option.as_object(), "name");
        require(is_plain_id(name) && !name.starts_with('-'), quote(name) + " is not a name for an option");
        require(names.insert(name).second, "the option --" + name + " is taken");
    }
}

void check_backend_options(const Subject& subject) {
    if (const auto* options = subject.table<crashlab_backend>(CRASHLAB_BACKEND).options) {
        check_option_names(parse_json(options).as_array());
    }
}

void check_verb(const char* description) {
    const auto verb = parse_object(description);
    require(!text_at(verb, "summary").empty(), "its summary is empty");
    check_option_names(array_at(verb, "options"));
}

json::object workflow_request(const json::object& settings) {
    const json::object document{{"agent", json::object{{"command", json::array{"true"}}}},
                                {"assertions", json::array(1, json::object{{"id", "exit"}, {"use", "exit"}})}};
    return {{"document", document},          {"settings", settings}, {"options", json::object()},
            {"fault_kinds", json::object()}, {"repeat", 1},          {"fail_fast", false},
            {"shard", json::object()}};
}

void for_each_workflow_plan(const Subject& subject, const Visit& visit) {
    const auto& table = subject.table<crashlab_workflow>(CRASHLAB_WORKFLOW);
    const auto plan = [&](const json::object& settings) {
        return ask_for("workflow plan", subject.plugin, table.plan, bytes(json::serialize(workflow_request(settings))));
    };
    for_each_plan(subject, table.schema, plan, visit);
}

void check_stopped_workflow(const Subject& subject) {
    static constexpr crashlab_lab stopped{
        sizeof(crashlab_lab), nullptr,
        [](void*, const crashlab_batch*, crashlab_sink sink) {
            return answer(sink, [] { return json::value(false); });
        },
        [](void*, crashlab_bytes) -> std::int32_t { return 0; },
        [](void*, crashlab_bytes, crashlab_sink sink) { return deliver_problem(sink, invalid("no trial has run")); }};
    for_each_workflow_plan(subject, [&](const json::object& settings, const json::object& /*plan*/) {
        const auto result =
            ask_for("workflow result", subject.plugin, subject.table<crashlab_workflow>(CRASHLAB_WORKFLOW).run,
                    bytes(json::serialize(workflow_request(settings))), &stopped);
        require(result.at("verdict") != "passed", "it passed a scenario though it was stopped before any trial");
    });
}

void check_sandbox(const Subject& subject) {
    const auto& table = subject.table<crashlab_sandbox>(CRASHLAB_SANDBOX);
    constexpr std::string_view request = R"({"policy": {}, "paths": {}, "masked_env": [], "command": "true",
        "env": {}, "program": "/usr/bin/sample", "installed": [], "scratch": "/tmp/sample"})";
    ask_for("list of gaps", subject.plugin, table.check, bytes(request));
    ask_for("wrapping", subject.plugin, table.wrap, bytes(request));
}

/// `read` gets the path of a file that no format could mean.
void require_refusal(const std::function<void(const std::string& path)>& read) {
    const Descriptor file(checked(::memfd_create("noise", MFD_CLOEXEC), "memfd_create"));
    write_all(file.get(), "{\xff\x01 noise", "a sample");
    for (const auto& path : {"/proc/self/fd/" + std::to_string(file.get()), std::string("/nonexistent/sample")}) {
        try {
            read(path);
        } catch (const Problem& problem) {
            if (problem.status == CRASHLAB_FAILED) {
                throw;
            }
            continue;
        }
        throw std::runtime_error("it accepted a file that is missing, or is noise");
    }
}

void check_scenario_format(const Subject& subject) {
    const auto& table = subject.table<crashlab_scenario_format>(CRASHLAB_SCENARIO_FORMAT);
    require_refusal([&](const std::string& path) {
        ask_plugin(subject.plugin, table.read_scenario, bytes(json::serialize(json::object{{"path", path}})));
    });
    require_refusal([&](const std::string& path) { ask_plugin(subject.plugin, table.read_agent, bytes(path)); });
}

void check_report_format(const Subject& subject) {
    require_refusal([&](const std::string& path) {
        ask_plugin(subject.plugin, subject.table<crashlab_report_format>(CRASHLAB_REPORT_FORMAT).read_trial,
                   bytes(json::serialize(json::object{{"path", path}, {"verify", true}})));
    });
}

void check_run_format(const Subject& subject) {
    const auto summary = json::serialize(summarize_run("test", {}, "interrupted"));
    std::size_t written = 0;
    const crashlab_run run{
        sizeof(crashlab_run), &written, bytes(summary),
        [](void*, void (*)(void*, crashlab_bytes), void*, crashlab_sink) -> crashlab_status { return CRASHLAB_OK; },
        [](void* count, crashlab_bytes piece) { *static_cast<std::size_t*>(count) += piece.size; }};
    ask_plugin(subject.plugin, subject.table<crashlab_run_format>(CRASHLAB_RUN_FORMAT).write_run, &run);
    require(written > 0, "it wrote no report for a run with no trials");
}

} // namespace

std::vector<Check> other_checks() {
    using Given = const Subject&;
    return {
        {"adapter.schema", CRASHLAB_ADAPTER,
         [](Given subject) { check_schema(subject.plugin, subject.table<crashlab_adapter>(CRASHLAB_ADAPTER).schema); }},
        {"adapter.plan", CRASHLAB_ADAPTER, check_adapter_plan},
        {"assertion.schema", CRASHLAB_ASSERTION,
         [](Given subject) {
             check_schema(subject.plugin, subject.table<crashlab_assertion>(CRASHLAB_ASSERTION).schema);
         }},
        {"assertion.plan", CRASHLAB_ASSERTION, [](Given subject) { for_each_assertion_plan(subject, {}); }},
        {"assertion.judgement", CRASHLAB_ASSERTION, check_judgement},
        {"assertion.no-evidence", CRASHLAB_ASSERTION, check_missing_evidence},
        {"backend.options", CRASHLAB_BACKEND, check_backend_options},
        {"backend.box", CRASHLAB_BACKEND, check_box},
        {"command.description", CRASHLAB_COMMAND,
         [](Given subject) { check_verb(subject.table<crashlab_command>(CRASHLAB_COMMAND).description); }},
        {"report-format.noise", CRASHLAB_REPORT_FORMAT, check_report_format},
        {"run-format.empty-run", CRASHLAB_RUN_FORMAT, check_run_format},
        {"sandbox.wrap", CRASHLAB_SANDBOX, check_sandbox},
        {"scenario-format.noise", CRASHLAB_SCENARIO_FORMAT, check_scenario_format},
        {"workflow.description", CRASHLAB_WORKFLOW,
         [](Given subject) { check_verb(subject.table<crashlab_workflow>(CRASHLAB_WORKFLOW).command); }},
        {"workflow.schema", CRASHLAB_WORKFLOW,
         [](Given subject) {
             check_schema(subject.plugin, subject.table<crashlab_workflow>(CRASHLAB_WORKFLOW).schema);
         }},
        {"workflow.plan", CRASHLAB_WORKFLOW, [](Given subject) { for_each_workflow_plan(subject, {}); }},
        {"workflow.stopped", CRASHLAB_WORKFLOW, check_stopped_workflow},
    };
}

} // namespace crashlab::conformance

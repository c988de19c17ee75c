#include "core/loader/interfaces.hpp"

#include <crashlab/abi/command.h>
#include <crashlab/abi/live.h>
#include <crashlab/abi/reply_reader.h>
#include <crashlab/abi/sandbox.h>

#include "core/loader/calls.hpp"
#include "core/loader/library.hpp"
#include "core/loader/loader.hpp"

namespace crashlab {
namespace {

void check_documents(const crashlab_plugin& /*plugin*/, const auto& /*table*/) {}

void check_documents(const crashlab_plugin& plugin, const crashlab_backend& table) {
    if (table.options != nullptr) {
        read_answer("list of options", plugin, table.options);
    }
}

void check_documents(const crashlab_plugin& plugin, const crashlab_workflow& table) {
    read_answer("description", plugin, table.command);
}

void check_documents(const crashlab_plugin& plugin, const crashlab_command& table) {
    read_answer("description", plugin, table.description);
}

void check_documents(const crashlab_plugin& plugin, const crashlab_sandbox& table) {
    read_answer("sandbox description", plugin, table.description);
}

template <typename Table, auto... required>
constexpr Interface interface_of(const char* id) {
    return {id, sizeof(Table), [](const crashlab_plugin& plugin, const void* given) {
                const auto& table = *static_cast<const Table*>(given);
                if (((table.*required == nullptr) || ...)) {
                    return false;
                }
                check_documents(plugin, table);
                return true;
            }};
}

using Adapter = crashlab_adapter;
using Assertion = crashlab_assertion;
using Backend = crashlab_backend;
using Command = crashlab_command;
using Fixture = crashlab_fixture;
using LiveFixture = crashlab_live_fixture;
using ReplyReader = crashlab_reply_reader;
using ReportFormat = crashlab_report_format;
using RunFormat = crashlab_run_format;
using Sandbox = crashlab_sandbox;
using ScenarioFormat = crashlab_scenario_format;
using Workflow = crashlab_workflow;

constexpr std::array interfaces{
    interface_of<Adapter, &Adapter::schema, &Adapter::plan>(CRASHLAB_ADAPTER),
    interface_of<Assertion, &Assertion::schema, &Assertion::plan, &Assertion::judge>(CRASHLAB_ASSERTION),
    interface_of<Backend, &Backend::open, &Backend::close>(CRASHLAB_BACKEND),
    interface_of<Command, &Command::description, &Command::run>(CRASHLAB_COMMAND),
    interface_of<Fixture, &Fixture::schema, &Fixture::plan, &Fixture::open, &Fixture::name_point, &Fixture::handle,
                 &Fixture::refuse, &Fixture::close>(CRASHLAB_FIXTURE),
    interface_of<LiveFixture, &LiveFixture::attach>(CRASHLAB_LIVE_FIXTURE),
    interface_of<ReplyReader, &ReplyReader::begin, &ReplyReader::read>(CRASHLAB_REPLY_READER),
    interface_of<ReportFormat, &ReportFormat::write_trial, &ReportFormat::read_trial>(CRASHLAB_REPORT_FORMAT),
    interface_of<RunFormat, &RunFormat::write_run>(CRASHLAB_RUN_FORMAT),
    interface_of<Sandbox, &Sandbox::description, &Sandbox::check, &Sandbox::wrap>(CRASHLAB_SANDBOX),
    interface_of<ScenarioFormat, &ScenarioFormat::read_scenario, &ScenarioFormat::read_agent>(CRASHLAB_SCENARIO_FORMAT),
    interface_of<Workflow, &Workflow::command, &Workflow::schema, &Workflow::plan, &Workflow::run>(CRASHLAB_WORKFLOW),
};

} // namespace

std::span<const Interface> known_interfaces() {
    return interfaces;
}

void check_table(const crashlab_plugin& plugin, const char* interface, const void* table) {
    const auto* known = std::ranges::find(interfaces, std::string_view(interface),
                                          [](const Interface& one) { return std::string_view(one.id); });
    if (known == interfaces.end()) {
        return;
    }
    const auto& library = library_of(plugin);
    const InsidePlugin inside(*library.suspect);
    const bool too_short = *static_cast<const std::uint32_t*>(table) < known->size;
    if (too_short || !known->is_complete(plugin, table)) {
        throw unusable(library.path, std::string("its table for ") + interface +
                                         (too_short ? " is too short" : " has a null where none may be"));
    }
}

} // namespace crashlab

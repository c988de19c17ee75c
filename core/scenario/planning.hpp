#pragma once

#include "core/scenario/plan.hpp"
#include "core/scenario/project.hpp"

// The steps of `make_plan`. Each throws a Problem whose pointer is relative to the whole document.
namespace crashlab {

class PackedFixture;

struct Planning {
    const Source& source;
    const ProjectFiles& project;
    Plan& plan;
    /// What adapters are told about the fixtures.
    json::array fixtures;
    /// What the fixtures add to every program's environment.
    json::object fixture_env;
    /// The file entries that they add to every program's box, by path.
    json::object fixture_files;
    /// The `box` of each fixture that asked for one, by the fixture's name.
    json::object boxes;
    /// Where each such box holds its files, by the fixture's name.
    json::object box_places;
    /// Each fixture's `never`, by its name.
    json::object never;
    /// The fixtures that come from packs, by name.
    std::map<std::string, std::shared_ptr<const PackedFixture>> packed;

    /// Refuses a pattern that no call can match.
    void check_point(const std::string& pattern) const;

    /// Checks the table at `pointer` against a plugin's schema together with the host's own keys there, which
    /// are at `common` in the scenario schema. Gives the plugin's share of the table.
    [[nodiscard]] json::object settings_for(const crashlab_plugin& plugin, const char* schema,
                                            const json::object& table, const std::string& pointer,
                                            std::string_view common) const;
};

/// True for a top-level key that is the host's own, and so is no workflow's table.
bool is_scenario_key(std::string_view key);

struct PlannedProgram {
    /// Where each of its files is in the box, by the scenario's spelling.
    json::object places;
    bool calls_tools = false;
};

/// Fills in a launch from a table's `files`, `runtime` and `env`, and from what the adapter makes of `settings`.
/// A problem's pointer is relative to the table.
PlannedProgram plan_program(const json::object& table, Plugin<crashlab_adapter> adapter, const json::object& settings,
                            const ProjectFiles& own_project, Planning& planning, Launch& launch);

/// Reads `port` and `ready`. `places` is as in PlannedProgram.
Server plan_server(const json::object& table, const json::object& places, const Planning& planning);
/// Takes an assertion's `{of, command | request}`.
void plan_probe(const json::object& asked, Planning& planning);

void plan_fixtures(Planning& planning);
/// After the fixtures, so that each service is told of them all.
void plan_services(Planning& planning);
void plan_driver(Planning& planning);
void plan_agent(Planning& planning, const ProjectFiles& agent_project);
/// Gives the assertions as written, with every id and the added ones.
json::array plan_assertions(Planning& planning);

} // namespace crashlab

#include <crashlab/boundary.hpp>

#include "core/base/defaults.hpp"
#include "core/base/regex.hpp"
#include "core/scenario/planning.hpp"
#include "core/scenario/runtime.hpp"

namespace crashlab {
namespace {

std::string tidy(const fs::path& path) {
    const auto normal = path.lexically_normal();
    return (normal.has_filename() ? normal : normal.parent_path()).string();
}

/// A path keeps its shape beneath /opt/agent, less any leading `..`.
fs::path place_in_box(const fs::path& spelling) {
    fs::path place = "/opt/agent";
    for (const auto& name : spelling.is_absolute() ? spelling.filename() : spelling) {
        if (name != ".." && name != ".") {
            place /= name;
        }
    }
    return place;
}

/// Copies the agent's files, and remembers how the scenario would spell each.
struct AgentFiles {
    const ProjectFiles& project;
    Launch& launch;
    json::object places;
    std::map<std::string, json::object> copied;

    void add(const std::string& written) {
        const fs::path spelling = tidy(written);
        const auto source = project.resolve(written);
        const auto place = place_in_box(spelling);
        if (fs::is_regular_file(source)) {
            add_entry(spelling, source_entry(place, source));
            return;
        }
        add_entry(spelling, {{"path", place.string()}, {"directory", true}});
        for (auto& listed : project.list(written)) {
            auto& entry = listed.as_object();
            const auto relative = text_at(entry, "path");
            entry["path"] = (place / relative).string();
            add_entry(tidy(spelling / relative), entry);
        }
    }

    void add_entry(const std::string& spelling, const json::object& entry) {
        const auto place = text_at(entry, "path");
        places[spelling] = place;
        if (const auto [earlier, added] = copied.try_emplace(place, entry); added) {
            launch.files.push_back(entry);
        } else if (earlier->second != entry) {
            throw invalid("two different files would both be copied to " + place);
        }
    }
};

void set_variables(const json::object& variables, Launch& launch) {
    for (const auto& variable : variables) {
        const std::string_view name = variable.key();
        const auto& value = variable.value();
        const auto text = value.is_string() ? std::string(text_of(value)) : json::serialize(value);
        if (name.empty() || name.find_first_of({"=\0", 2}) != std::string_view::npos ||
            text.find('\0') != std::string::npos) {
            throw invalid("is not a possible environment variable", "/env" + pointer_to(name));
        }
        launch.env[name] = text;
    }
}

std::string output_pattern(const json::object& agent, const char* key) {
    if (!agent.contains(key)) {
        return "";
    }
    within(pointer_to(key), [&] { return regex_search(text_at(agent, key), ""); });
    return "(?m)" + text_at(agent, key);
}

template <typename Visit>
void for_each_path(const json::object& table, const char* key, Visit visit) {
    const auto paths = texts_at(table, key);
    for (std::size_t index = 0; index < paths.size(); ++index) {
        within(pointer_to(key) + pointer_to(index), [&] { visit(paths[index]); });
    }
}

void serve_tools(Planning& planning) {
    for (std::size_t index = 0; index < planning.fixtures.size(); ++index) {
        if (const auto& fixture = planning.fixtures[index].as_object(); !array_at(fixture, "tools").empty()) {
            planning.plan.hosts.try_emplace(text_at(fixture, "host"), index);
            planning.plan.endpoints.emplace(gateway_address, 80);
        }
    }
}

} // namespace

void plan_agent(Planning& planning, const ProjectFiles& agent_project) {
    auto& plan = planning.plan;
    auto& launch = plan.agent;
    const auto& agent = object_at(planning.source.document, "agent");
    within("/agent", [&] {
        const auto adapter =
            within("/adapter", [&] { return load_adapter(text_at(agent, "adapter", defaults::adapter)); });
        json::object request{{"settings", planning.settings_for(adapter->schema, agent, "/agent", "/properties/agent")},
                             {"fixtures", planning.fixtures}};
        plan.plugins.insert(adapter.entry);
        plan.restarts = integer_at(agent, "restarts");
        plan.success_pattern = output_pattern(agent, "success");
        plan.failure_pattern = output_pattern(agent, "failure");
        if (!flag_at(plan.options, "bare_env")) {
            // Unbuffered, so that what an agent printed before a kill is in the evidence.
            set_variables({{"PATH", "/usr/local/bin:/usr/bin:/bin"},
                           {"HOME", "/var/lib/agent"},
                           {"LANG", "C.UTF-8"},
                           {"PYTHONUNBUFFERED", "1"}},
                          launch);
        }

        AgentFiles files{agent_project, launch};
        for_each_path(agent, "files", [&](const auto& path) { files.add(path); });
        for_each_path(agent, "runtime", [&](const auto& path) { add_runtime(path, planning.project, launch); });
        request["files"] = std::move(files.places);

        const auto given = parse_object(ask(adapter->plan, bytes(json::serialize(request)), agent_project.table()));
        launch.argv = texts_at(given, "argv");
        launch.missing = text_at(given, "missing");
        std::ranges::copy(array_at(given, "files"), std::back_inserter(launch.files));
        set_variables(object_at(given, "env"), launch);
        set_variables(object_at(agent, "env"), launch);
        if (flag_at(given, "tools")) {
            serve_tools(planning);
        }
    });
}

} // namespace crashlab

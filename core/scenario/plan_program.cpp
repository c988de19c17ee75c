#include <crashlab/box_layout.hpp>

#include "core/loader/calls.hpp"
#include "core/scenario/planning.hpp"
#include "core/scenario/runtime.hpp"
#include "core/scenario/workspace_documents.hpp"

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

/// Copies a program's files, and remembers how the scenario would spell each.
struct ProgramFiles {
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

void add_placeholders(const json::array& placeholders, json::array& workspace) {
    for (const auto& placeholder : placeholders) {
        const auto path = text_of(placeholder.at("path"));
        const auto takes_it = [&](const json::value& entry) {
            const auto taken = text_of(entry.at("path"));
            return is_within(taken, path) || (is_within(path, taken) && !flag_at(entry.as_object(), "directory"));
        };
        if (std::ranges::none_of(workspace, takes_it)) {
            workspace.push_back(placeholder);
        }
    }
}

template <typename Visit>
void for_each_path(const json::object& table, const char* key, Visit visit) {
    const auto paths = texts_at(table, key);
    for (std::size_t index = 0; index < paths.size(); ++index) {
        within(pointer_to(key) + pointer_to(index), [&] { visit(paths[index]); });
    }
}

} // namespace

PlannedProgram plan_program(const json::object& table, Plugin<crashlab_adapter> adapter, const json::object& settings,
                            const ProjectFiles& own_project, Planning& planning, Launch& launch) {
    planning.plan.plugins.insert(adapter.entry);
    launch.env = planning.fixture_env;
    for (const auto& file : planning.fixture_files) {
        launch.files.push_back(file.value());
    }
    if (!flag_at(planning.plan.options, "bare_env")) {
        // Unbuffered, so that what a program printed before a kill is in the evidence.
        set_variables(
            {{"PATH", box::system_path}, {"HOME", "/var/lib/agent"}, {"LANG", "C.UTF-8"}, {"PYTHONUNBUFFERED", "1"}},
            launch);
    }

    ProgramFiles files{own_project, launch};
    for_each_path(table, "files", [&](const auto& path) { files.add(path); });
    for_each_path(table, "runtime", [&](const auto& path) {
        add_runtime(path, planning.project, launch);
        planning.plan.runtime_paths.insert(path);
    });

    json::object request{{"settings", settings}, {"fixtures", planning.fixtures}, {"files", files.places}};
    const auto ask_adapter = [&] {
        return ask_for("launch", *adapter.entry, adapter->plan, bytes(json::serialize(request)), own_project.table());
    };
    auto given = ask_adapter();
    if (given.contains("read")) {
        request["workspace"] = read_workspace_documents(launch.workspace, texts_at(given, "read"));
        given = ask_adapter();
    }
    if (!given.contains("argv")) {
        throw misbehaved(*adapter.entry, "gave no argv, even with the workspace's files");
    }
    if (const auto* label = given.if_contains("label")) {
        planning.plan.record["label"] = *label;
    }
    add_placeholders(array_at(given, "placeholders"), launch.workspace);
    launch.argv = texts_at(given, "argv");
    launch.missing = text_at(given, "missing");
    launch.too_old = texts_at(given, "too_old");
    launch.image = text_at(table, "image");
    launch.nested = flag_at(table, "nested") || flag_at(given, "nested");
    std::ranges::copy(array_at(given, "files"), std::back_inserter(launch.files));
    set_variables(object_at(given, "env"), launch);
    set_variables(object_at(table, "env"), launch);
    finish_runtime(planning.project, launch);
    return {std::move(files.places), flag_at(given, "tools")};
}

} // namespace crashlab

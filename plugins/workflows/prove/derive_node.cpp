#include <crashlab/search.hpp>

#include "canonical.hpp"
#include "derivation.hpp"

namespace crashlab::prove {
namespace {

constexpr const char* import_pattern = R"((?:\brequire\(|\bimport\(|\bfrom|\bimport)\s*["']([^"'\n]+)["'])";

void read_imports_and_variables(Derivation& derivation) {
    for (const auto& file : derivation.code) {
        for (const auto& match : all_matches(file.text, import_pattern)) {
            derivation.imported.insert(first_match(match[1], "^((?:@[^/]+/)?[^/]+)"));
        }
        for (const auto& match :
             all_matches(file.text, R"(\benv(?:\??\.|\[["'`])([A-Z][A-Z\d_]*)\b(?:["'`]\])?(?:(?:,\s*10)?\))?)"
                                    R"(\s*(?:(\|\||\?\?)\s*(?:["'`]([^"'`\n]*))?)?)")) {
            derivation.add_variable(match[1], {.optional = !match[2].empty(), .sample = std::string(match[3])});
        }
        for (const auto& group : all_matches(file.text, R"(\{([^{}]*)\}\s*=\s*process\.env\b)")) {
            for (const auto& match : all_matches(group[1], R"((\w+)(?:\s*:\s*\w+)?\s*(?:(=)\s*["']?([^"',\n]*))?)")) {
                derivation.add_variable(match[1], {.optional = !match[2].empty(), .sample = std::string(match[3])});
            }
        }
    }
}

/// A script as a shell command that needs no package manager, watcher or env file.
std::string script_command(const json::object& scripts, const std::string& name, int depth = 0) {
    constexpr int deepest = 4;
    constexpr std::size_t longest = 4096;
    const auto written = text_at(scripts, name);
    std::string command;
    std::size_t done = 0;
    for (const auto& call :
         all_matches(written, R"(\b(?:npm|yarn|pnpm) (?:run(?:-script)? )?(?:-s )?([\w:-]+)(?: --\B)?)")) {
        if (depth < deepest && scripts.contains(call[1]) && command.size() < longest) {
            const auto start = static_cast<std::size_t>(call[0].data() - written.data());
            command += written.substr(done, start - done) + script_command(scripts, std::string(call[1]), depth + 1);
            done = start + call[0].size();
        }
    }
    command = replace_all(
        command + written.substr(done),
        R"( --(?:env-file(?:-if-exists)?[= ]\S+|watch(?:-path=\S+)?\b)|\bnpx |\bdotenv (?:-e \S+ )?-- )", "");
    command = replace_all(command, R"(\bnodemon ((?:\S+\.[cm]?js|\S*bin/www)\b))", R"(node \1)");
    const auto earlier =
        depth < deepest && scripts.contains("pre" + name) ? script_command(scripts, "pre" + name, depth + 1) : "";
    return earlier.empty() ? command : earlier + " && " + command;
}

std::string first_script(const json::object& scripts, bool (*fits)(std::string_view)) {
    const auto* found = std::ranges::find_if(scripts, [&](const auto& script) { return fits(script.key()); });
    return found != scripts.end() ? script_command(scripts, found->key()) : "";
}

/// The file that calls `listen`, if one does.
std::string find_listener(const Derivation& derivation, const std::string& main) {
    std::string found;
    for (const auto& file : derivation.code) {
        if (contains(file.text, ".listen(") && (found.empty() || fs::path(main).lexically_normal() == file.path)) {
            found = file.path;
        }
    }
    return found;
}

std::string find_start(const Derivation& derivation, const json::object& manifest, const std::string& listener) {
    const auto& scripts = object_at(manifest, "scripts");
    if (scripts.contains("start")) {
        return script_command(scripts, "start");
    }
    if (auto command = procfile_command(derivation.app); !command.empty()) {
        return command;
    }
    for (const auto* name : {"serve", "server", "dev"}) {
        if (scripts.contains(name)) {
            return script_command(scripts, name);
        }
    }
    // A main file that exports something may leave the listening to another.
    const auto main = text_at(manifest, "main");
    if (derivation.app.has(main) && (listener.empty() || !contains(derivation.app.read(main), "export"))) {
        return "node " + shell_word(main);
    }
    if (listener.empty()) {
        throw Obstacle("no_start_command", "package.json has no start script, and no file calls listen");
    }
    return "node " + shell_word(listener);
}

bool is_imported(const Derivation& derivation, const Code& program) {
    const auto module = fs::path(program.path).replace_extension();
    return std::ranges::any_of(derivation.code, [&](const Code& file) {
        return std::ranges::any_of(all_matches(file.text, import_pattern), [&](const Match& match) {
            auto target = (fs::path(file.path).parent_path() / match[1]).lexically_normal();
            return match[1].starts_with('.') && target.replace_extension() == module;
        });
    });
}

/// Knex's migrations and seeds only export functions, so it takes its own program to run them.
void find_knex_commands(Derivation& derivation) {
    if (derivation.seed.empty() && derivation.code_has(R"(\bexports\.seed\b|\bexport .*\bseed\b)") &&
        !derivation.code_has(R"(\.seed\.run\()") && !contains(derivation.start + derivation.migrate, "seed:run")) {
        derivation.seed = "knex seed:run";
    }
    const bool migrates_at_start =
        derivation.code_has(R"(\.migrate\.latest\()") || contains(derivation.start, "migrate:latest");
    if (derivation.migrate.empty() && (!migrates_at_start || !derivation.seed.empty())) {
        derivation.migrate = "knex migrate:latest";
    }
}

void find_set_up(Derivation& derivation, const json::object& scripts) {
    derivation.migrate = first_script(scripts, names_migration);
    derivation.seed = first_script(scripts, names_seed);
    if (derivation.migrate.empty() && derivation.seed.empty()) {
        derivation.migrate = first_script(scripts, [](auto name) { return matches(name, "^(db:reset|setup)$"); });
    }
    for (auto* command : {&derivation.migrate, &derivation.seed}) {
        if (contains(derivation.start, *command) || matches(*command, R"(\b(npm|yarn|pnpm) (i|ci|install)\b)")) {
            command->clear();
        }
    }
    if (!derivation.app.matching(R"(^knexfile\.)").empty()) {
        find_knex_commands(derivation);
    }
    derivation.add_set_up_programs(
        [&](const Code& file) { return is_imported(derivation, file); },
        [](const Code& file) { return file.path.ends_with(".ts") ? "" : "node " + shell_word(file.path); });
    // A seed needs its tables, even if the start would make them.
    if (derivation.migrate.empty() && !derivation.seed.empty()) {
        const auto migrate = first_script(scripts, names_migration);
        derivation.migrate = contains(derivation.seed, migrate) ? "" : migrate;
    }
    // What is compiled may be missing from a fresh checkout, or older than the fix.
    if (scripts.contains("build") && matches(derivation.start, R"(\b(dist|build|lib|out)/)")) {
        const auto build = script_command(scripts, "build");
        derivation.migrate = derivation.migrate.empty() ? build : build + " && " + derivation.migrate;
    }
}

json::object read_manifest(const AppFiles& app) {
    constexpr std::string_view schema =
        R"({"properties": {"main": {"type": "string"}, "dependencies": {"type": "object"},
        "scripts": {"type": "object", "additionalProperties": {"type": "string"}}}})";
    constexpr std::size_t max_manifest_bytes = std::size_t{1} << 20U;
    try {
        return about_file("package.json", [&] {
            auto manifest = read_document(app.root / "package.json", max_manifest_bytes);
            require_schema(schema, manifest);
            return manifest;
        });
    } catch (const Problem& problem) {
        throw Obstacle("no_package_json", problem.what());
    }
}

} // namespace

void derive_node(Derivation& derivation) {
    const auto manifest = read_manifest(derivation.app);
    for (const auto& dependency : object_at(manifest, "dependencies")) {
        derivation.listed.emplace(dependency.key());
    }
    derivation.read_code(R"(\.[cm]?[jt]s$|(^|/)bin/[^./]+$)");
    read_imports_and_variables(derivation);
    const auto listener = find_listener(derivation, text_at(manifest, "main"));
    derivation.start = find_start(derivation, manifest, listener);
    find_set_up(derivation, object_at(manifest, "scripts"));

    derivation.port = first_match(derivation.start, R"((?:PORT=|--port[ =]|js )(\d{2,5})\b)");
    if (derivation.port.empty()) {
        derivation.port =
            derivation.find_port(derivation.find_in_code(R"(\.listen\(((?:[^,()]|\([^()]*\))*))"), listener);
    }
}

} // namespace crashlab::prove

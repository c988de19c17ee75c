// The part of a recipe's derivation that is the same for every stack.
#include <crashlab/search.hpp>

#include "derivation.hpp"

namespace crashlab::prove {
namespace {

constexpr const char* other_services = "(?i)(^|[^a-z])(db|database|pg|postgres|mysql|mongo|redis|smtp|e?mail|metrics)";

bool is_port_variable(const std::string& name) {
    return matches(name, "(^|_)PORT$") && !matches(name, other_services);
}

/// Not `BYPASS` or `SKIP_TOKEN`: any value might switch such a thing on.
bool is_secret_variable(const std::string& name) {
    return matches(name, "(SECRET|KEY|TOKEN|PASSWORD|SALT|PEPPER)$|(^|_)PASS$") &&
           !matches(name, "(^|_)(REQUIRE|SKIP|DISABLE|ENABLE|ALLOW|USE|NO)_");
}

/// The first function that a file calls only when it is run, and not when it is imported.
std::string main_job(const Code& file) {
    const auto rest =
        first_match(file.text, R"((?s)(?:__name__\s*==\s*["']__main__["']|require\.main\s*===?\s*module)(.*))");
    for (const auto& call : all_matches(rest, R"((?:^|[^.\w])(\w+)\()")) {
        if (!matches(call[1], "^(if|print|require|connect|open)$")) {
            return std::string(call[1]);
        }
    }
    return "";
}

void read_samples(Derivation& derivation) {
    for (const auto* name : {".env.example", ".env.sample", ".env.template", "env.example", "example.env"}) {
        const auto text = derivation.app.read(name);
        for (const auto& line : all_matches(text, R"((?m)^(?:export )?(\w+) *= *["']?([^"'\s#]+))")) {
            if (const auto variable = derivation.variables.find(std::string(line[1]));
                variable != derivation.variables.end() && variable->second.sample.empty()) {
                variable->second.sample = to_utf8(line[2]);
            }
        }
    }
}

/// The code's own defaults stand, since a spec may count on them.
void set_other_variables(Derivation& derivation) {
    std::vector<std::string> unset;
    for (const auto& [name, use] : derivation.variables) {
        if (is_port_variable(name)) {
            derivation.env[name] = derivation.port;
        } else if (use.optional || derivation.env.contains(name) || matches(name, "^(PATH|HOME|LANG|NODE_ENV)$")) {
            continue;
        } else if (is_secret_variable(name)) {
            derivation.env[name] = dummy_secret;
        } else if (!use.sample.empty() && !contains(use.sample, "@")) {
            derivation.env[name] = use.sample;
        } else if (use.required) {
            derivation.env[name] = matches(name, "UR[LI]$") ? "http://dummy.invalid"
                                   : name.ends_with("HOST") ? "127.0.0.1"
                                                            : "dummy";
        } else {
            unset.push_back(name);
        }
    }
    if (!unset.empty()) {
        derivation.notes.push_back("the app reads these variables, which are not set: " + join(unset, ", "));
    }
}

std::string health_path(const Derivation& derivation) {
    const auto path = derivation.find_in_code(
        R"(\.(?:get|route|all|use)\(\s*["'`]((?:/api)?/_?(?:health|healthz|healthcheck|ready|readyz|ping))["'`])");
    return path.empty() ? "/" : path;
}

std::string derive_stack(Derivation& derivation) {
    const auto& app = derivation.app;
    if (matches(app.read("package.json"), R"("express"\s*:)")) {
        derive_node(derivation);
        return "node-express";
    }
    derivation.read_code(R"(\.py$)");
    if (derivation.code_has(R"((?m)^\s*(from|import) flask\b)")) {
        derive_python(derivation);
        return "python-flask";
    }
    if (!app.has("package.json") && derivation.code.empty()) {
        throw Obstacle("no_package_json", printable(app.root.native()) + " has no package.json and no Python file");
    }
    throw Obstacle("unsupported_stack", "the app neither lists express in its package.json nor imports flask");
}

} // namespace

bool names_migration(std::string_view name) {
    return matches(name, "(?i)^((db|database)[:_-]?)?(migrate([:_-](up|latest|deploy))?|init|setup|create)"
                         "([:_-]?(db|database|tables|schema|all))?$") &&
           !matches(name, "(?i)^(init|setup|create)$");
}

bool names_seed(std::string_view name) {
    return matches(name,
                   "(?i)^((db|database)[:_-]?)?(seeds?|seeder|populate)([:_-]?(db|database|data|run|users|demo))?$");
}

bool is_set_up_program(const fs::path& path) {
    return names_migration(path.stem().native()) || names_seed(path.stem().native()) ||
           matches(path.native(), R"((^|/)(db|database|scripts)/(init|setup)\.\w+$)");
}

std::string procfile_command(const AppFiles& app) {
    return first_match(app.read("Procfile"), R"((?m)^web:\s*(.+))");
}

void Derivation::read_code(const std::string& pattern) {
    for (const auto& path : app.matching(pattern)) {
        if (!matches(path, R"((^|/)(tests?|__tests__|e2e|public|static|frontend|client|coverage|docs|\.\w+)/)"
                           R"(|(^|/)(test_|conftest)|[._](test|spec|min|d)\.\w+$)")) {
            code.push_back({path, replace_all(app.read(path), R"((?m)^[ \t]*(?:(?://|#).*|/\*(?s:.*?)\*/))", "")});
        }
    }
}

void Derivation::add_variable(std::string_view name, const Variable& use) {
    auto& known = variables[std::string(name)];
    known.required = known.required || use.required;
    known.optional = (known.optional || use.optional) && !known.required;
    if (known.sample.empty()) {
        known.sample = to_utf8(use.sample);
    }
}

bool Derivation::code_has(const std::string& pattern) const {
    return std::ranges::any_of(code, [&](const Code& file) { return matches(file.text, pattern); });
}

std::string Derivation::find_in_code(const std::string& pattern) const {
    for (const auto& file : code) {
        if (auto found = first_match(file.text, pattern); !found.empty()) {
            return to_utf8(found);
        }
    }
    return "";
}

void Derivation::add_set_up_programs(const std::function<bool(const Code&)>& is_imported,
                                     const std::function<std::string(const Code&)>& command_for) {
    for (const auto& file : code) {
        const auto stem = fs::path(file.path).stem().string();
        const auto job = main_job(file);
        auto& command = names_seed(stem) ? seed : migrate;
        const bool named = is_set_up_program(file.path) || (!job.empty() && matches(stem, "^(db|database|schema)$"));
        if (!named || !command.empty() || contains(start + " " + migrate + " " + seed, file.path)) {
            continue;
        }
        const auto does_job = [&](const Code& other) {
            return &other != &file && matches(other.text, R"(\b)" + job + R"(\()");
        };
        if (!is_imported(file) || (!job.empty() && std::ranges::none_of(code, does_job))) {
            command = command_for(file);
        }
    }
}

std::string Derivation::find_port(std::string_view argument, const std::string& file) const {
    const std::string number = R"(\b(\d{4,5}|80)\b)";
    const auto own = app.read(file);
    auto found = first_match(argument, number);
    if (const auto name = first_match(argument, R"(^\s*(\w+)\s*$)"); found.empty() && !name.empty()) {
        found = first_match(own, R"((?m)^\s*(?:(?:const|let|var) )?)" + name + R"(\s*=[^\n;]*?)" + number);
    }
    if (!found.empty()) {
        return found;
    }
    std::vector<std::string> texts;
    for (const auto& each : code) {
        texts.insert(each.path == file ? texts.begin() : texts.end(), each.text);
    }
    for (const auto& path : app.matching(R"((^|/)(config|settings)(/default)?\.json$)")) {
        texts.push_back(app.read(path));
    }
    const auto* setting = R"((\w*(?:\b[pP]ort|_port|[a-z]Port|\bPORT|_PORT))(?:["'],|["']?(?:: \w+)?\s*[:=])[^\n;]*?)";
    for (const auto& text : texts) {
        for (const auto& match : all_matches(text, setting + number)) {
            if (!matches(match[1], other_services) && !matches(match[2], "^(543[23]|3306|6379|27017|1025|2525)$")) {
                return std::string(match[2]);
            }
        }
    }
    return "";
}

bool Derivation::reads_port() const {
    return std::ranges::any_of(variables, [](const auto& variable) { return is_port_variable(variable.first); });
}

json::object derive_recipe(const AppFiles& app) {
    Derivation derivation(app);
    const auto stack = derive_stack(derivation);
    read_samples(derivation);
    auto store = derive_store(derivation);
    if (derivation.port.empty() && derivation.reads_port()) {
        derivation.port = "3000";
    }
    const int port = derivation.port.empty() ? 0 : std::stoi(derivation.port);
    if (port < 1 || port > UINT16_MAX) {
        throw Obstacle("port_unknown", "the app neither names its port nor reads it from a variable such as PORT");
    }
    set_other_variables(derivation);
    std::vector<std::string> commands{derivation.migrate, derivation.seed};
    std::erase(commands, "");
    return {{"schema_version", "1.0.0"},
            {"stack", stack},
            {"seed", commands.empty() ? json::value() : json::string(to_utf8(join(commands, " && ")))},
            {"start", to_utf8(derivation.start)},
            {"port", port},
            {"port_from_env", derivation.reads_port()},
            {"health_path", health_path(derivation)},
            {"env", derivation.env},
            {"data_store", std::move(store)},
            {"notes", to_array(derivation.notes)}};
}

} // namespace crashlab::prove

#include <crashlab/search.hpp>

#include "derivation.hpp"

namespace crashlab::prove {
namespace {

void read_packages(Derivation& derivation) {
    for (const auto& path : derivation.app.matching(R"(^(requirements[^/]*(/\w+)?\.txt|pyproject\.toml|Pipfile)$)")) {
        auto text = derivation.app.read(path);
        std::ranges::transform(text, text.begin(), ascii_lower);
        for (const auto& match : all_matches(text, R"((?m)(?:^|["'])([a-z][\w-]*))")) {
            derivation.listed.insert(replace_all(replace_all(std::string(match[1]), "-binary$", ""), "-", "_"));
        }
    }
}

void read_imports_and_variables(Derivation& derivation) {
    for (const auto& file : derivation.code) {
        for (const auto& line : all_matches(file.text, R"((?m)^\s*(?:from (\w+)|import ([\w., ]+)))")) {
            for (const auto& name : all_matches(line[1].empty() ? line[2] : line[1], R"((?:^|,)\s*(\w+))")) {
                derivation.imported.emplace(name[1]);
            }
        }
        for (const auto& match : all_matches(file.text, R"(\benviron\[\s*["'](\w+)["']\s*\]\s*(=?))")) {
            derivation.add_variable(match[1], {.optional = !match[2].empty(), .required = match[2].empty()});
        }
        for (const auto& match : all_matches(file.text, R"(\b(?:environ\.get|getenv)\(\s*["'](\w+)["']\s*)"
                                                        R"((?:(,|\)\s*(?:\\\s*)?or\b)\s*(?:f?["']([^"'\n]*))?)?)")) {
            derivation.add_variable(match[1], {.optional = !match[2].empty(), .sample = std::string(match[3])});
        }
    }
}

/// The directory from which a file is imported: the first above it that is no package.
fs::path import_root(const AppFiles& app, const fs::path& file) {
    auto directory = file.parent_path();
    while (!directory.empty() && app.has(directory / "__init__.py")) {
        directory = directory.parent_path();
    }
    return directory;
}

std::string run_command(const AppFiles& app, const fs::path& file) {
    const auto root = import_root(app, file);
    if (root == file.parent_path() || file.filename() == "__init__.py") {
        return "python3 " + shell_word(file.native());
    }
    const auto module = file.lexically_relative(root.empty() ? "." : root).replace_extension();
    return "python3 -m " + shell_word(replace_all(module, "/", "."));
}

/// Files with the usual names come before others at the same depth.
const Code* best_of(const Derivation& derivation, const std::function<bool(const Code&)>& fits) {
    const auto rank = [](const Code& file) {
        return std::pair(std::ranges::count(file.path, '/'),
                         !matches(file.path, R"((^|/)(app|wsgi|main|server|run|application|__init__|__main__)\.py$)"));
    };
    const Code* best = nullptr;
    for (const auto& file : derivation.code) {
        if (!is_set_up_program(file.path) && fits(file) && (best == nullptr || rank(file) < rank(*best))) {
            best = &file;
        }
    }
    return best;
}

/// The arguments of the call that starts a server, with their brackets. Empty if there is none.
std::string server_call(const Code& file) {
    for (const auto& call : all_matches(
             file.text, R"((?:(\w+|\))\.run|\bserve|\brun_simple)(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)))")) {
        if (!matches(call[1], "^(subprocess|asyncio|manager|cli|runner)$") &&
            (matches(call[1], R"((?i)app|^(api|server|socketio|\))$)") ||
             matches(call[2], R"(\b(port|host|debug)\b)"))) {
            return std::string(call[2]);
        }
    }
    return "";
}

/// As `FLASK_APP` takes it.
std::string application_in(const Code& file) {
    const auto name =
        first_match(file.text, R"((?m)^(\w+)\s*(?::[^=\n]+)?=\s*(?:\w+\.)?(?:Flask|create_app|make_app)\()");
    if (!name.empty()) {
        return file.path + ":" + name;
    }
    const auto factory = first_match(file.text, R"((?m)^def (\w+)\(.*\n(?:(?:[ \t)].*)?\n)*?[ \t].*\bFlask\()");
    if (!factory.empty()) {
        return file.path + ":" + factory + "()";
    }
    return file.path == "wsgi.py" ? file.path : "";
}

std::string find_application(const Derivation& derivation) {
    auto named = first_match(derivation.app.read(".flaskenv"), R"((?m)^(?:export )?FLASK_APP\s*=\s*["']?([^"'\s]+))");
    if (named.empty()) {
        named = first_match(procfile_command(derivation.app), R"(\s["']?([A-Za-z_][\w.]*:[A-Za-z_]\w*(?:\(\))?))");
    }
    const auto* file = best_of(derivation, [](const Code& each) { return !application_in(each).empty(); });
    return !named.empty() || file == nullptr ? to_utf8(named) : application_in(*file);
}

bool is_imported(const Derivation& derivation, const Code& program) {
    const auto name = literally(fs::path(program.path).stem().native());
    // In `from db import init_db`, the last is a function if there is one of that name.
    const bool names_function = derivation.code_has("(?m)^def " + name + R"(\()");
    return derivation.code_has(R"((?m)^\s*(from [\w.]*|import [\w., ]*)\b)" + name + R"(\b)") ||
           (!names_function && derivation.code_has(R"((?m)^\s*from \S+ import .*\b)" + name + R"(\b)"));
}

void find_set_up(Derivation& derivation) {
    const auto& app = derivation.app;
    if (derivation.imported.contains("flask_migrate") && app.has("migrations/env.py")) {
        derivation.migrate = "python3 -m flask db upgrade";
    } else if (app.has("alembic.ini")) {
        derivation.migrate = "python3 -m alembic upgrade head";
    }
    derivation.add_set_up_programs([&](const Code& file) { return is_imported(derivation, file); },
                                   [&](const Code& file) { return run_command(app, file.path); });
    for (const auto& file : derivation.code) {
        for (const auto& match : all_matches(
                 file.text,
                 R"(@(?:\w+\.cli|click)\.command\((?:(?:name=)?["']([\w:-]+)["'])?.*\n(?:\s*@.*\n)*\s*def (\w+))")) {
            const auto name = match[1].empty()
                                  ? replace_all(replace_all(std::string(match[2]), "_(command|cmd)$", ""), "_", "-")
                                  : std::string(match[1]);
            auto& command = names_seed(name) ? derivation.seed : derivation.migrate;
            if (command.empty() && (names_seed(name) || names_migration(name))) {
                command = "python3 -m flask " + name;
            }
        }
    }
}

} // namespace

void derive_python(Derivation& derivation) {
    read_packages(derivation);
    read_imports_and_variables(derivation);
    const auto application = find_application(derivation);
    const auto* program = best_of(derivation, [](const Code& file) { return !server_call(file).empty(); });
    // A program that starts the server itself often makes its tables just before.
    if (program != nullptr) {
        const auto call = server_call(*program);
        derivation.start = run_command(derivation.app, program->path);
        const auto argument = first_match(call, R"(\bport\s*=((?:[^,()]|\((?:[^()]|\([^()]*\))*\))*))");
        derivation.port = matches(call, R"((?i)port|\*\*|\d{4})")
                              ? derivation.find_port(argument.empty() ? call : argument, program->path)
                              : "5000";
    } else if (!application.empty()) {
        derivation.port = "5000";
        derivation.start = "python3 -m flask run --no-reload --port 5000";
    } else {
        throw Obstacle("no_start_command", "no file makes a Flask application or runs one");
    }
    if (!application.empty()) {
        derivation.env["FLASK_APP"] = application;
    }
    const auto root =
        import_root(derivation.app, program != nullptr ? program->path : std::string(split(application, ':')[0]));
    derivation.env["PYTHONPATH"] = root.empty() ? "{APP}" : "{APP}/" + root.string() + ":{APP}";
    find_set_up(derivation);
}

} // namespace crashlab::prove

#include "core/scenario/runtime_python.hpp"

#include <crashlab/text.hpp>

#include "core/scenario/runtime_interpreter.hpp"
#include "core/scenario/runtime_survey.hpp"
#include <crashlab/sha256.hpp>

namespace crashlab {
namespace {

constexpr std::size_t max_text_bytes = std::size_t{1} << 20U;

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\r";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// A link could lead to any file of the host's, so it counts as empty.
std::vector<std::string> read_lines(const fs::path& file) {
    std::vector<std::string> lines;
    if (fs::is_regular_file(fs::symlink_status(file))) {
        const auto text = read_file(file, max_text_bytes);
        for (const auto line : split(text, '\n')) {
            lines.emplace_back(trim(line));
        }
    }
    return lines;
}

std::set<fs::path> children_of(const fs::path& directory) {
    std::error_code missing;
    return {fs::directory_iterator(directory, missing), fs::directory_iterator()};
}

fs::path find_site_packages(const fs::path& environment) {
    for (const auto& version : children_of(environment / "lib")) {
        std::error_code missing;
        if (auto site = version / "site-packages";
            version.filename().native().starts_with("py") && fs::canonical(site, missing) == site) {
            return site;
        }
    }
    return {};
}

/// Where `pyvenv.cfg` says that the base interpreter is.
fs::path find_home(const fs::path& environment) {
    for (const std::string_view line : read_lines(environment / "pyvenv.cfg")) {
        if (const auto equals = line.find('='); equals != std::string::npos && trim(line.substr(0, equals)) == "home") {
            return environment / trim(line.substr(equals + 1));
        }
    }
    return {};
}

/// Gives the standard library, if that had to be brought in.
std::optional<fs::path> add_interpreter(const fs::path& environment, const fs::path& version, HostView& view) {
    const auto entrance = environment / "bin/python";
    const auto home = find_home(environment);
    std::error_code missing;
    auto program = fs::canonical(entrance, missing);
    if (is_within(program, environment) && !home.empty()) {
        // The virtualenv has a copy of the program, but not of its libraries.
        program = fs::canonical(home / version, missing);
    }
    if (missing) {
        throw invalid("the interpreter behind " + quote(entrance.native()) + " is gone; make the environment again");
    }
    std::optional<Installation> installation;
    if (!is_system_path(program) && !view.is_mounted(program)) {
        installation = Installation::find(program, version);
        if (!installation) {
            throw invalid(quote(entrance.native()) + " leads to " + quote(program.native()) +
                          ", which is not part of a CPython installation; if it is an interpreter, list its " +
                          "directory earlier in runtime, and grant that with --allow-read");
        }
        installation->show(view);
    }
    for (const auto& directory : {entrance.parent_path(), home}) {
        for (const auto& name : {fs::path("python"), fs::path("python3"), version}) {
            if (!directory.empty() && fs::canonical(directory / name, missing) == program) {
                view.repeat_links(directory / name);
            }
        }
    }
    return installation ? std::optional(installation->standard_library()) : std::nullopt;
}

/// The paths in a `.pth` file, as Python's `site` reads it.
std::vector<fs::path> listed_paths(const fs::path& file) {
    std::vector<fs::path> paths;
    for (const auto& line : read_lines(file)) {
        if (!line.empty() && !line.starts_with('#') && !line.starts_with("import ") && !line.starts_with("import\t")) {
            paths.push_back(file.parent_path() / line);
        }
    }
    return paths;
}

/// The paths in an import hook written by setuptools, or by the `editables` library for Hatch and PDM.
std::vector<fs::path> mapped_paths(const fs::path& file) {
    std::vector<fs::path> paths;
    for (const auto& line : read_lines(file)) {
        if (!line.starts_with("MAPPING") && !line.starts_with("NAMESPACES") && !line.starts_with("F.map_module(")) {
            continue;
        }
        for (auto open = line.find_first_of("'\""); open != std::string::npos;) {
            const auto close = std::min(line.find(line[open], open + 1), line.size());
            if (const fs::path path = line.substr(open + 1, close - open - 1); path.is_absolute()) {
                paths.push_back(path.filename() == "__init__.py" ? path.parent_path() : path);
                // Setuptools names a lone module without its suffix.
                paths.emplace_back(path.native() + ".py");
            }
            open = line.find_first_of("'\"", close + 1);
        }
    }
    return paths;
}

void add_editable_sources(const fs::path& site, HostView& view) {
    for (const auto& file : children_of(site)) {
        const bool hook = file.extension() == ".py" && file.filename().native().find("editable") != std::string::npos;
        if (!hook && file.extension() != ".pth") {
            continue;
        }
        for (const auto& path : hook ? mapped_paths(file) : listed_paths(file)) {
            std::error_code missing;
            const auto source = fs::canonical(path, missing);
            if (missing) {
                continue;
            }
            if (!is_system_path(source) && !view.is_mounted(source)) {
                view.require_allowed(source, file.filename().string() + " installs");
                view.copy(source);
            }
            view.repeat_links(path);
        }
    }
}

/// Every environment has a few files that cannot be compiled, and a handful costs little.
bool lacks_bytecode(const Survey& tree) {
    return tree.python_sources > tree.compiled_sources + std::max<std::size_t>(16, tree.python_sources / 20);
}

void plan_bytecode(const fs::path& environment, const fs::path& site, const std::optional<fs::path>& standard_library,
                   HostView& view) {
    Uncompiled work{.interpreter = environment / "bin/python", .site_packages = site};
    Sha256 key;
    for (const auto& tree : {std::optional(environment), standard_library}) {
        if (tree && lacks_bytecode(survey(*tree))) {
            const auto& found = survey(*tree);
            work.trees.push_back(*tree);
            // Only what lacks bytecode is compiled, so an entry is of less use once much of that has been deleted.
            key.add(found.python_digest).add(std::to_string(found.compiled_sources * 4 / found.python_sources));
        }
    }
    if (work.trees.empty()) {
        return;
    }
    const auto program = fs::canonical(work.interpreter);
    work.key = key.add(site.native())
                   .add(program.native())
                   .add(std::to_string(fs::last_write_time(program).time_since_epoch().count()))
                   .hex();
    view.launch().uncompiled.push_back(std::move(work));
}

} // namespace

void add_python(const fs::path& environment, HostView& view) {
    const auto site = find_site_packages(environment);
    if (site.empty() || !fs::exists(fs::symlink_status(environment / "bin/python"))) {
        return;
    }
    const auto standard_library = add_interpreter(environment, site.parent_path().filename(), view);
    add_editable_sources(site, view);
    plan_bytecode(environment, site, standard_library, view);
}

} // namespace crashlab

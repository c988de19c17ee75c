#include "core/scenario/selection.hpp"

#include <crashlab/abi/host.h>

#include <crashlab/patterns.hpp>

#include "core/base/defaults.hpp"
#include "core/base/regex.hpp"
#include "core/base/spelling.hpp"
#include "core/scenario/pack.hpp"
#include "core/scenario/source.hpp"

namespace crashlab {
namespace {

constexpr std::string_view builtin_prefix = "builtin:";

/// The index gives the built-ins' files in the order in which they are listed.
std::vector<ScenarioFile> builtin_files() {
    std::vector<ScenarioFile> files;
    const auto index = read_file(builtin_directory() / "index.txt", max_scenario_bytes);
    for (const auto line : split(index, '\n')) {
        if (!line.empty()) {
            files.push_back({std::string(builtin_prefix) + fs::path(line).stem().string(), builtin_directory() / line});
        }
    }
    return files;
}

ScenarioFile find_builtin(const std::string& name) {
    const auto files = builtin_files();
    if (const auto found = std::ranges::find(files, name, &ScenarioFile::name); found != files.end()) {
        return *found;
    }
    auto problem = invalid("there is no " + quote(name) + suggest(name, builtin_scenarios()));
    problem.details["issues"] =
        json::array(1, json::object{{"code", "unknown_builtin"}, {"path", "$"}, {"message", to_utf8(problem.what())}});
    throw Problem(std::move(problem));
}

/// Generous on purpose: a broken scenario must be reported, not passed over as some other file.
bool looks_like_scenario(const fs::path& path) {
    const bool toml = equals_ignoring_case(path.extension().native(), ".toml");
    if (!toml &&
        (!equals_ignoring_case(path.extension().native(), ".json") || fs::file_size(path) > max_scenario_bytes)) {
        return false;
    }
    const auto text = read_file(path, max_scenario_bytes);
    if (!toml) {
        return path.filename() != defaults::result_file && text.find(defaults::format_marker) != std::string::npos;
    }
    return text.find('\0') != std::string::npos ||
           regex_search(R"((?mi)^\W*(agent|fixtures|faults|assertions|command)["' \t\r]*([\].=]|$))", text);
}

bool holds_no_scenarios(const fs::path& directory) {
    const auto name = directory.filename().string();
    return name.starts_with('.') || name == "node_modules" || name == "crashlab-runs" ||
           fs::exists(directory / "pyvenv.cfg") || fs::exists(directory / "trials.jsonl");
}

std::vector<ScenarioFile> find_in(const fs::path& directory) {
    std::vector<ScenarioFile> files;
    std::set<std::string> others;
    for (auto entry = fs::recursive_directory_iterator(directory); entry != fs::end(entry); ++entry) {
        if (entry->is_directory()) {
            if (holds_no_scenarios(entry->path())) {
                entry.disable_recursion_pending();
            } else if (is_pack(entry->path())) {
                log_line(CRASHLAB_LOG_INFO, entry->path().string() + " is a pack, and is left out");
                entry.disable_recursion_pending();
            }
        } else if (!entry->is_regular_file() || entry->path().filename().string().starts_with('.')) {
            continue;
        } else if (looks_like_scenario(entry->path())) {
            files.push_back({entry->path(), entry->path()});
        } else if (entry->path().extension() == ".toml") {
            others.insert(entry->path());
        }
    }
    constexpr std::size_t most_named = 5;
    if (others.size() > most_named) {
        log_line(CRASHLAB_LOG_INFO, std::to_string(others.size()) + " TOML files, such as " + *others.begin() +
                                        ", are not scenarios, and are left out");
    } else {
        for (const auto& other : others) {
            log_line(CRASHLAB_LOG_INFO, other + " is not a scenario, and is left out");
        }
    }
    if (files.empty()) {
        throw ScenarioError({{directory, 0, "", "this directory holds no scenario"}});
    }
    std::ranges::sort(files, {}, &ScenarioFile::name);
    return files;
}

bool names_a_pack(const std::string& argument) {
    const auto colon = argument.find(':');
    return colon != std::string::npos && argument.find('/') > colon && !fs::exists(fs::symlink_status(argument));
}

/// `PACK:SCENARIO`, or `PACK:` for them all.
std::vector<ScenarioFile> find_in_pack(const std::string& argument) {
    const auto prefix = argument.substr(0, argument.find(':') + 1);
    std::vector<std::string> notes;
    const auto pack = find_pack(prefix.substr(0, prefix.size() - 1), ProjectFiles(fs::current_path(), {}, notes));
    std::vector<ScenarioFile> files;
    std::vector<std::string> names;
    for (const auto& path : pack.scenarios()) {
        if (names.emplace_back(prefix + path.stem().string()) == argument || argument == prefix) {
            files.push_back({names.back(), path});
        }
    }
    if (files.empty()) {
        throw invalid(names.empty() ? "the pack " + pack.name + " has no scenarios"
                                    : "there is no " + quote(argument) + suggest(argument, names));
    }
    return files;
}

} // namespace

std::vector<std::string> builtin_scenarios() {
    std::vector<std::string> names;
    for (const auto& file : builtin_files()) {
        names.push_back(file.name);
    }
    return names;
}

std::vector<ScenarioFile> select_scenarios(const std::vector<std::string>& arguments) {
    std::vector<ScenarioFile> files;
    for (const auto& argument : arguments) {
        if (argument.starts_with(builtin_prefix)) {
            files.push_back(find_builtin(argument));
        } else if (names_a_pack(argument)) {
            std::ranges::move(find_in_pack(argument), std::back_inserter(files));
        } else if (fs::is_directory(argument)) {
            const auto directory = is_pack(argument) ? fs::path(argument) / pack_scenarios : fs::path(argument);
            std::ranges::move(find_in(directory), std::back_inserter(files));
        } else {
            files.push_back({argument, argument});
        }
    }
    std::set<fs::path> seen;
    std::erase_if(files,
                  [&](const auto& file) { return !seen.insert(fs::absolute(file.path).lexically_normal()).second; });
    return files;
}

std::vector<Scenario> load_scenarios(const std::vector<std::string>& arguments, const std::vector<std::string>& filters,
                                     const ScenarioOptions& options) {
    auto files = select_scenarios(arguments);
    std::erase_if(files, [&](const ScenarioFile& file) {
        const auto fits = [&](const std::string& filter) { return point_matches("*" + filter + "*", file.name); };
        return !filters.empty() && std::ranges::none_of(filters, fits);
    });
    if (files.empty()) {
        throw ScenarioError(
            {{join(arguments, " "), 0, "", "no scenario's path holds " + quote(join(filters, "\" or \""))}});
    }
    std::vector<Scenario> scenarios;
    std::vector<ScenarioError::Issue> issues;
    std::set<std::string> noted;
    for (const auto& file : files) {
        try {
            scenarios.push_back(load_scenario(read_source(file.name, file.path, options), options));
        } catch (const ScenarioError& error) {
            std::ranges::copy(error.issues(), std::back_inserter(issues));
            continue;
        }
        for (const auto& note : scenarios.back().plan.notes) {
            if (noted.insert(note).second) {
                log_line(CRASHLAB_LOG_INFO, "note: " + note);
            }
        }
    }
    if (!issues.empty()) {
        throw ScenarioError(std::move(issues));
    }
    return scenarios;
}

} // namespace crashlab

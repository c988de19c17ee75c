#include "core/cli/plugins_verb.hpp"

#include "core/base/spelling.hpp"
#include "core/cli/printing.hpp"
#include "core/conformance/checks.hpp"
#include "core/evidence/judge.hpp"
#include "core/loader/search_path.hpp"
#include "core/scenario/pack.hpp"

namespace crashlab {
namespace {

Problem wrong_arguments(const std::string& message) {
    return {CRASHLAB_INVALID, "invalid_arguments", to_utf8(message)};
}

json::array list_libraries() {
    json::array plugins;
    for (const auto& path : all_libraries()) {
        auto survey = survey_library(path);
        for (const auto& other : libraries_named(path.stem().native())) {
            if (other != path) {
                survey.emplace("problem", repeated_id(path, other).what());
            }
        }
        plugins.emplace_back(std::move(survey));
    }
    return plugins;
}

json::array list_packs() {
    json::array packs;
    std::vector<std::string> notes;
    for (const auto& directory : pack_directories(ProjectFiles(fs::current_path(), {}, notes))) {
        json::object entry{{"id", to_utf8(directory.filename().native())},
                           {"kinds", json::array{"pack"}},
                           {"path", to_utf8(directory.native())}};
        try {
            const auto pack = read_pack(directory);
            entry["version"] = pack.version;
            entry["description"] = text_at(pack.manifest.document, "description");
            auto& fixtures = entry["fixtures"].emplace_array();
            for (const auto& fixture : object_at(pack.manifest.document, "fixtures")) {
                fixtures.emplace_back(pack.name + "/" + std::string(fixture.key()));
            }
            auto& scenarios = entry["scenarios"].emplace_array();
            for (const auto& path : pack.scenarios()) {
                scenarios.emplace_back(to_utf8(pack.name + ":" + path.stem().string()));
            }
        } catch (const std::exception& error) {
            entry["problem"] = to_utf8(error.what());
        }
        packs.emplace_back(std::move(entry));
    }
    return packs;
}

std::string as_table(const json::array& entries) {
    using Row = std::array<std::string, 5>;
    std::vector<Row> rows{{"ID", "KIND", "VERSION", "ABI", "PATH"}};
    std::string problems;
    for (const auto& item : entries) {
        const auto& entry = item.as_object();
        rows.push_back({text_at(entry, "id"),
                        entry.contains("problem") ? "unusable" : join(texts_at(entry, "kinds"), ","),
                        text_at(entry, "version", "-"), text_at(entry, "abi", "-"), text_at(entry, "path")});
        problems += entry.contains("problem") ? "\n" + printable(text_at(entry, "problem")) : "";
    }
    std::array<std::size_t, 4> widths{};
    for (auto& row : rows) {
        std::ranges::transform(row, row.begin(), printable);
        for (std::size_t column = 0; column < widths.size(); ++column) {
            widths.at(column) = std::max(widths.at(column), row.at(column).size());
        }
    }
    std::string text;
    for (auto& row : rows) {
        for (std::size_t column = 0; column < widths.size(); ++column) {
            row.at(column).resize(widths.at(column), ' ');
        }
        text += join(row, "  ") + "\n";
    }
    return text + problems + (problems.empty() ? "" : "\n");
}

fs::path template_directory() {
    return builtin_directory().parent_path() / "templates";
}

std::string replaced(std::string text, std::string_view mark, std::string_view value) {
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at + value.size())) {
        text.replace(at, mark.size(), value);
    }
    return text;
}

/// For use between CMake's double quotes.
std::string cmake_text(std::string text) {
    for (const std::string special : {"\\", "\"", "$", ";"}) {
        text = replaced(text, special, "\\" + special);
    }
    return text;
}

void check_new_plugin(const std::string& kind, const std::string& name) {
    std::vector<std::string> kinds;
    for (const auto& entry : fs::directory_iterator(template_directory())) {
        kinds.push_back(entry.path().filename());
    }
    std::ranges::sort(kinds);
    if (std::ranges::count(kinds, kind) == 0) {
        throw wrong_arguments("there is no template for " + quote(kind) + suggest(kind, kinds));
    }
    if (!is_plain_id(name) || name[0] < 'a') {
        throw wrong_arguments(quote(name) + " is not a plugin's name: start with a letter, and use at most 64 of "
                                            "a-z, 0-9, - and _");
    }
    if (const auto taken = libraries_named(name); !taken.empty()) {
        throw wrong_arguments("the name " + quote(name) + " is taken by " + taken[0].string());
    }
    if (fs::exists(fs::symlink_status(name))) {
        throw wrong_arguments(quote(name) + " already exists here, and is left as it is");
    }
}

conformance::Options check_options(const json::object& given) {
    conformance::Options options{.open_box = flag_at(given, "open-box")};
    options.timeout =
        std::chrono::seconds(std::min<std::int64_t>(integer_at(given, "timeout", options.timeout.count()), 86'400));
    try {
        if (given.contains("settings")) {
            options.settings = parse_object(text_at(given, "settings"));
        }
    } catch (const std::exception&) {
        throw wrong_arguments("--settings takes a JSON object, not " + quote(text_at(given, "settings")));
    }
    return options;
}

} // namespace

int run_plugins_list(const Arguments& arguments) {
    auto plugins = list_libraries();
    const auto packs = list_packs();
    if (arguments.wants_text()) {
        plugins.insert(plugins.end(), packs.begin(), packs.end());
        print(as_table(plugins));
    } else {
        print_json({{"plugins", plugins}, {"packs", packs}});
    }
    return 0;
}

int run_plugins_new(const Arguments& arguments) {
    const auto& kind = arguments.paths.at(0);
    const auto& name = arguments.paths.at(1);
    check_new_plugin(kind, name);
    const auto prefix = cmake_text(library_directory().parent_path().parent_path());
    fs::create_directory(name);
    std::set<std::string> files;
    for (const auto& entry : fs::directory_iterator(template_directory() / kind)) {
        const auto path = fs::path(name) / entry.path().filename();
        const auto text = read_file(entry.path(), max_scenario_bytes);
        const Descriptor file(
            checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), "create", path.native()));
        write_all(file.get(), replaced(replaced(text, "@NAME@", name), "@PREFIX@", prefix), path.native());
        files.insert(path);
    }
    const auto next = "cd " + name + " && cmake -B build && cmake --build build && ctest --test-dir build";
    if (arguments.wants_text()) {
        print("Wrote " + join(files, ", ") + ". Build and test it with:\n  " + next + "\n");
    } else {
        print_json({{"directory", name}, {"files", to_array(files)}, {"next", next}});
    }
    return 0;
}

int run_plugins_check(const Arguments& arguments) {
    const auto path = fs::absolute(arguments.paths.at(0)).lexically_normal();
    const auto checks = conformance::check_library(path, check_options(arguments.workflow_options));
    std::string text;
    std::string verdict = "passed";
    for (const auto& item : checks) {
        const auto& check = item.as_object();
        verdict = check.at("outcome") == "failed" ? "failed" : verdict;
        text += "  " + colour_verdict(text_at(check, "outcome")) + "  " + text_at(check, "check") +
                (check.contains("message") ? ": " + printable(text_at(check, "message")) : "") + "\n";
    }
    if (arguments.wants_text()) {
        print(colour_verdict(verdict) + ": " + printable(path.native()) + "\n" + text);
    } else {
        print_json({{"verdict", verdict}, {"path", to_utf8(path.native())}, {"checks", checks}});
    }
    return exit_code_for(verdict);
}

} // namespace crashlab

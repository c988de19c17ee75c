#include "core/loader/loader.hpp"

#include <map>
#include <mutex>

#include "core/base/spelling.hpp"
#include "core/loader/calls.hpp"
#include "core/loader/interfaces.hpp"
#include "core/loader/library.hpp"
#include "core/loader/search_path.hpp"

namespace crashlab {
namespace {

/// Null if no library has that name.
const crashlab_plugin* find_plugin(std::string_view id) {
    static std::mutex mutex;
    static std::map<std::string, const crashlab_plugin*, std::less<>> found;
    const std::scoped_lock lock(mutex);
    if (const auto known = found.find(id); known != found.end()) {
        return known->second;
    }
    const auto libraries = libraries_named(id);
    if (libraries.size() > 1) {
        throw repeated_id(libraries[0], libraries[1]);
    }
    return libraries.empty() ? nullptr : found.emplace(id, &load_library(libraries[0])).first->second;
}

/// A stranger's library is tried in another process first, as merely loading it may crash.
bool offers_safely(const fs::path& path, const char* interface) {
    static std::mutex mutex;
    static std::map<fs::path, std::string> problems;
    try {
        if (path.parent_path() != bundled_plugin_directory()) {
            const std::scoped_lock lock(mutex);
            if (!problems.contains(path)) {
                problems[path] = text_at(survey_library(path), "problem");
            }
            if (!problems[path].empty()) {
                throw failure("plugin_not_usable", problems[path]);
            }
        }
        const auto id = path.stem().string();
        return offers(id, interface) && load_interface(id, interface, "plugin", 0).table != nullptr;
    } catch (const Problem& problem) {
        log_line(CRASHLAB_LOG_DEBUG, problem.what());
        return false;
    }
}

} // namespace

Plugin<void> load_interface(std::string_view id, const char* interface, const std::string& kind,
                            std::size_t least_size) {
    const auto* entry = find_plugin(id);
    const auto* table = entry != nullptr ? find_table(*entry, interface) : nullptr;
    if (table == nullptr) {
        const bool is_strangers = entry != nullptr && !library_of(*entry).is_bundled();
        throw invalid("there is no " + kind + " " + quote(id) +
                      (is_strangers ? to_utf8("; " + library_of(*entry).path.string() + " does not offer " + interface)
                                    : suggest(id, ids_offering(interface)) + ". --plugin-dir adds your own."));
    }
    if (*static_cast<const std::uint32_t*>(table) < least_size) {
        throw unusable(library_of(*entry).path, std::string("its table for ") + interface + " is too short");
    }
    check_table(*entry, interface, table);
    return {entry, table};
}

Plugin<crashlab_adapter> load_adapter(std::string_view id) {
    return load_table<crashlab_adapter>(id, CRASHLAB_ADAPTER, "adapter");
}

Plugin<crashlab_assertion> load_assertion(std::string_view id) {
    return load_table<crashlab_assertion>(id, CRASHLAB_ASSERTION, "assertion");
}

Plugin<crashlab_backend> load_backend(std::string_view id) {
    return load_table<crashlab_backend>(id, CRASHLAB_BACKEND, "backend");
}

Plugin<crashlab_fixture> load_fixture(std::string_view id) {
    return load_table<crashlab_fixture>(id, CRASHLAB_FIXTURE, "fixture");
}

Plugin<crashlab_scenario_format> load_scenario_format(std::string_view id) {
    return load_table<crashlab_scenario_format>(id, CRASHLAB_SCENARIO_FORMAT, "scenario format");
}

Plugin<crashlab_report_format> load_report_format(std::string_view id) {
    return load_table<crashlab_report_format>(id, CRASHLAB_REPORT_FORMAT, "report format");
}

Plugin<crashlab_run_format> load_run_format(std::string_view id) {
    return load_table<crashlab_run_format>(id, CRASHLAB_RUN_FORMAT, "run format");
}

Plugin<crashlab_workflow> load_workflow(std::string_view id) {
    return load_table<crashlab_workflow>(id, CRASHLAB_WORKFLOW, "command");
}

bool offers(std::string_view id, const char* interface) {
    const auto* entry = find_plugin(id);
    return entry != nullptr && find_table(*entry, interface) != nullptr;
}

bool is_workflow(std::string_view id) {
    return offers(id, CRASHLAB_WORKFLOW);
}

std::vector<std::string> ids_offering(const char* interface) {
    std::vector<std::string> ids;
    for (const auto& path : all_libraries()) {
        if (offers_safely(path, interface)) {
            ids.push_back(path.stem());
        }
    }
    return ids;
}

std::string kind_of(std::string_view interface) {
    interface = interface.substr(0, interface.find('/'));
    return std::string(interface.substr(interface.rfind('.') + 1));
}

} // namespace crashlab

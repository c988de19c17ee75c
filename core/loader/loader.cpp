#include "core/loader/loader.hpp"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>
#include <crashlab/problem.hpp>
#include <crashlab/text.hpp>
#include <map>
#include <mutex>

#include "core/base/spelling.hpp"
#include "core/loader/host.hpp"

namespace crashlab {
namespace {

Problem unusable(const fs::path& path, const std::string& cause) {
    return failure("plugin_not_usable", "cannot use the plugin " + path.string() + ": " + cause);
}

std::string abi_version(std::uint32_t major, std::uint32_t minor) {
    return std::to_string(major) + "." + std::to_string(minor);
}

const crashlab_plugin& checked_entry(const boost::dll::shared_library& library, const fs::path& path) {
    if (!library.has(CRASHLAB_PLUGIN_SYMBOL)) {
        throw unusable(path, "it does not export " CRASHLAB_PLUGIN_SYMBOL);
    }
    const auto& entry = library.get<const crashlab_plugin>(CRASHLAB_PLUGIN_SYMBOL);
    if (entry.abi_major != CRASHLAB_ABI_MAJOR || entry.abi_minor > CRASHLAB_ABI_MINOR) {
        throw unusable(path, "it was built for ABI " + abi_version(entry.abi_major, entry.abi_minor) +
                                 ", and this program has " + abi_version(CRASHLAB_ABI_MAJOR, CRASHLAB_ABI_MINOR));
    }
    if (entry.size < sizeof entry || entry.id == nullptr || entry.version == nullptr || entry.attach == nullptr ||
        entry.find == nullptr) {
        throw unusable(path, "its entry is incomplete");
    }
    if (path.stem() != entry.id) {
        throw unusable(path, "its id is " + quote(entry.id) + ", which is not its file's name");
    }
    return entry;
}

fs::path plugin_directory() {
    return library_directory() / "plugins";
}

fs::path plugin_path(std::string_view id) {
    return plugin_directory() / (std::string(id) + ".so");
}

const crashlab_plugin* find_plugin(std::string_view id) {
    // An id comes from a scenario, so it must never reach outside the plugin directory.
    const bool plain = id.size() <= 64 && id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == id.npos;
    return plain && fs::exists(plugin_path(id)) ? &load_library(plugin_path(id)) : nullptr;
}

} // namespace

const crashlab_plugin& load_library(const fs::path& path) {
    struct Loaded {
        boost::dll::shared_library library;
        const crashlab_plugin* entry;
    };
    static std::mutex mutex;
    // Never destroyed: unloading at exit would only cost time.
    static auto& loaded = *new std::map<std::string, Loaded>();

    const std::scoped_lock lock(mutex);
    if (const auto found = loaded.find(path); found != loaded.end()) {
        return *found->second.entry;
    }
    boost::dll::shared_library library;
    try {
        library.load(fs::absolute(path), boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
    } catch (const std::exception& error) {
        throw unusable(path, error.what());
    }
    const auto& entry = checked_entry(library, path);
    entry.attach(&host_services());
    loaded.emplace(path, Loaded{std::move(library), &entry});
    return entry;
}

Plugin<void> load_interface(std::string_view id, const char* interface, const std::string& kind,
                            std::size_t least_size) {
    const auto* entry = find_plugin(id);
    const auto* table = entry != nullptr ? entry->find(interface) : nullptr;
    if (table == nullptr) {
        throw invalid("there is no " + kind + " " + quote(id) + suggest(id, ids_offering(interface)));
    }
    if (*static_cast<const std::uint32_t*>(table) < least_size) {
        throw unusable(plugin_path(id), std::string("its table for ") + interface + " is too short");
    }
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
    return entry != nullptr && entry->find(interface) != nullptr;
}

bool is_workflow(std::string_view id) {
    return offers(id, CRASHLAB_WORKFLOW);
}

std::vector<std::string> ids_offering(const char* interface) {
    std::vector<std::string> ids;
    for (const auto& file : fs::directory_iterator(plugin_directory())) {
        if (file.path().extension() == ".so" && load_library(file.path()).find(interface) != nullptr) {
            ids.push_back(file.path().stem());
        }
    }
    std::ranges::sort(ids);
    return ids;
}

std::string kind_of(std::string_view interface) {
    interface = interface.substr(0, interface.find('/'));
    return std::string(interface.substr(interface.rfind('.') + 1));
}

} // namespace crashlab

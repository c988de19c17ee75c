#include "core/loader/library.hpp"

#define BOOST_DLL_USE_STD_FS
#include <sys/mman.h>

#include <boost/dll/shared_library.hpp>
#include <map>
#include <mutex>

#include "core/loader/calls.hpp"
#include "core/loader/host.hpp"
#include "core/loader/interfaces.hpp"
#include "core/loader/isolation.hpp"
#include "core/loader/loader.hpp"
#include "core/loader/search_path.hpp"

namespace crashlab {
namespace {

struct Registry {
    std::recursive_mutex mutex;
    std::map<std::string, const crashlab_plugin*> entries;
    std::map<const crashlab_plugin*, Library> libraries;
    std::vector<boost::dll::shared_library> handles;
};

Registry& registry() {
    // Never destroyed: unloading at exit would only cost time.
    static auto& one = *new Registry();
    return one;
}

std::string_view map_file(const fs::path& path) {
    // Without O_NONBLOCK, a FIFO would hang before it could be refused.
    const Descriptor file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "open"));
    struct stat status {};
    checked(::fstat(file.get(), &status), "stat");
    if (!S_ISREG(status.st_mode) || status.st_size == 0) {
        throw std::runtime_error("it is empty, or is not a regular file");
    }
    const auto size = static_cast<std::size_t>(status.st_size);
    const void* content = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    checked(content == MAP_FAILED ? -1 : 0, "map");
    return {static_cast<const char*>(content), size};
}

const crashlab_plugin& checked_entry(const boost::dll::shared_library& library, const fs::path& path) {
    if (!library.has(CRASHLAB_PLUGIN_SYMBOL)) {
        throw std::runtime_error("it does not export " CRASHLAB_PLUGIN_SYMBOL);
    }
    const auto& entry = library.get<const crashlab_plugin>(CRASHLAB_PLUGIN_SYMBOL);
    if (entry.abi_major != CRASHLAB_ABI_MAJOR || entry.abi_minor > CRASHLAB_ABI_MINOR) {
        throw std::runtime_error("it was built for ABI " + abi_version(entry.abi_major, entry.abi_minor) +
                                 ", and this program has " + abi_version(CRASHLAB_ABI_MAJOR, CRASHLAB_ABI_MINOR));
    }
    if (entry.size < sizeof entry || entry.id == nullptr || entry.version == nullptr || entry.attach == nullptr ||
        entry.find == nullptr) {
        throw std::runtime_error("its entry is incomplete");
    }
    if (path.stem() != entry.id) {
        throw std::runtime_error("its id is " + quote(entry.id) + ", which is not its file's name");
    }
    if (!is_plain_id(entry.id)) {
        throw std::runtime_error("an id is at most 64 of a-z, 0-9, - and _");
    }
    if (printable(entry.version) != entry.version) {
        throw std::runtime_error("its version, " + quote(entry.version) + ", is not plain text");
    }
    return entry;
}

json::object describe_library(const fs::path& path) {
    const auto& entry = load_library(path);
    json::array kinds;
    for (const auto& interface : known_interfaces()) {
        if (const auto* table = find_table(entry, interface.id)) {
            check_table(entry, interface.id, table);
            kinds.emplace_back(kind_of(interface.id));
        }
    }
    return {{"version", entry.version}, {"abi", abi_version(entry.abi_major, entry.abi_minor)}, {"kinds", kinds}};
}

} // namespace

bool Library::is_bundled() const {
    return path.parent_path() == bundled_plugin_directory();
}

const Library& library_of(const crashlab_plugin& entry) {
    const std::scoped_lock lock(registry().mutex);
    return registry().libraries.at(&entry);
}

Problem unusable(const fs::path& library, const std::string& cause) {
    return failure("plugin_not_usable", to_utf8("cannot use the plugin " + library.string() + ": " + cause));
}

Problem repeated_id(const fs::path& library, const fs::path& other) {
    return unusable(library, "its id is also that of " + other.string() + "; rename or remove one");
}

std::string abi_version(std::uint32_t major, std::uint32_t minor) {
    return std::to_string(major) + "." + std::to_string(minor);
}

const crashlab_plugin& load_library(const fs::path& path) {
    auto& [mutex, entries, libraries, handles] = registry();
    const std::scoped_lock lock(mutex);
    if (const auto found = entries.find(path); found != entries.end()) {
        return *found->second;
    }
    const auto absolute = fs::absolute(path);
    auto& suspect = Suspect::add(absolute);
    const InsidePlugin inside(suspect);
    try {
        const auto content = map_file(absolute);
        const auto& handle =
            handles.emplace_back(absolute, boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
        const auto& entry = checked_entry(handle, path);
        suspect.set_entry(&entry);
        if (!libraries.contains(&entry)) {
            entry.attach(&host_services());
            libraries.emplace(&entry, Library{absolute, &suspect, content});
        }
        return *(entries[path] = &entry);
    } catch (...) {
        throw unusable(absolute, describe_exception());
    }
}

json::object survey_library(const fs::path& path) {
    json::object survey{{"id", to_utf8(path.stem().native())}, {"path", to_utf8(path.native())}};
    const auto outcome = run_isolated([&] { return json::serialize(describe_library(path)); }, time_for_a_check);
    if (outcome.end == Isolated::End::returned) {
        const auto description = parse_object(outcome.text);
        survey.insert(description.begin(), description.end());
    } else {
        survey["kinds"] = json::array();
        survey["problem"] =
            outcome.end == Isolated::End::threw ? to_utf8(outcome.text) : unusable(path, outcome.text).what();
    }
    return survey;
}

} // namespace crashlab

#include "core/loader/provenance.hpp"

#include <sys/mman.h>

#include <crashlab/sha256.hpp>
#include <map>
#include <mutex>

#include "core/loader/library.hpp"

namespace crashlab {
namespace {

using Plugins = std::set<const crashlab_plugin*>;

Plugins& credited_everywhere() {
    static Plugins plugins;
    return plugins;
}

std::string hash_of(const crashlab_plugin* plugin) {
    static std::mutex mutex;
    static std::map<const crashlab_plugin*, std::string> hashes;
    const std::scoped_lock lock(mutex);
    auto& hash = hashes[plugin];
    if (hash.empty()) {
        const auto content = library_of(*plugin).content;
        hash = Sha256().add(content).hex();
        // NOLINTNEXTLINE(*-const-cast): it only gives the pages back.
        ::madvise(const_cast<char*>(content.data()), content.size(), MADV_DONTNEED);
    }
    return hash;
}

} // namespace

void credit_in_every_trial(const crashlab_plugin& plugin) {
    credited_everywhere().insert(&plugin);
}

json::array describe_plugins(Plugins plugins, const crashlab_plugin* backend) {
    plugins.insert(credited_everywhere().begin(), credited_everywhere().end());
    plugins.insert(backend);
    json::array described;
    for (const auto* plugin : plugins) {
        described.push_back(
            json::object{{"id", plugin->id}, {"version", plugin->version}, {"sha256", hash_of(plugin)}});
    }
    std::ranges::sort(described, {}, [](const json::value& plugin) { return text_of(plugin.at("id")); });
    return described;
}

} // namespace crashlab

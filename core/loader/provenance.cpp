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

class Hashes {
  public:
    const std::string& of(const crashlab_plugin* plugin) {
        std::unique_lock lock(mutex_);
        auto& hash = hashes_[plugin];
        lock.unlock();
        std::call_once(hash.computed, [&] {
            const auto content = library_of(*plugin).content;
            hash.digits = Sha256().add(content).hex();
            // NOLINTNEXTLINE(*-const-cast): it only gives the pages back.
            ::madvise(const_cast<char*>(content.data()), content.size(), MADV_DONTNEED);
        });
        return hash.digits;
    }

    /// Gives those that nobody has asked for yet.
    Plugins claim(Plugins plugins) {
        const std::scoped_lock lock(mutex_);
        std::erase_if(plugins, [&](const auto* plugin) { return !hashes_.try_emplace(plugin).second; });
        return plugins;
    }

  private:
    struct Hash {
        std::once_flag computed;
        std::string digits;
    };

    std::mutex mutex_;
    std::map<const crashlab_plugin*, Hash> hashes_;
};

Hashes& hashes() {
    static Hashes all;
    return all;
}

Plugins with(Plugins plugins, const crashlab_plugin* backend) {
    plugins.insert(credited_everywhere().begin(), credited_everywhere().end());
    plugins.insert(backend);
    return plugins;
}

} // namespace

void credit_in_every_trial(const crashlab_plugin& plugin) {
    credited_everywhere().insert(&plugin);
}

Provenance::Provenance(Plugins plugins, const crashlab_plugin* likely_backend) : plugins_(std::move(plugins)) {
    if (auto fresh = hashes().claim(with(plugins_, likely_backend)); !fresh.empty()) {
        try {
            hasher_ = std::jthread([fresh = std::move(fresh)] {
                std::ranges::for_each(fresh, [](const auto* plugin) { hashes().of(plugin); });
            });
        } catch (const std::system_error&) { // NOLINT(bugprone-empty-catch)
            // With no thread to spare, `describe` does the work.
        }
    }
}

json::array Provenance::describe(const crashlab_plugin* backend) const {
    json::array described;
    for (const auto* plugin : with(plugins_, backend)) {
        described.push_back(
            json::object{{"id", plugin->id}, {"version", plugin->version}, {"sha256", hashes().of(plugin)}});
    }
    std::ranges::sort(described, {}, [](const json::value& plugin) { return text_of(plugin.at("id")); });
    return described;
}

} // namespace crashlab

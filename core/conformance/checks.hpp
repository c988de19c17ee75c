#pragma once

#include <crashlab/abi/plugin.h>

#include <functional>
#include <optional>

#include "core/loader/calls.hpp"
#include "core/loader/isolation.hpp"
#include "core/loader/library.hpp"

// What `crashlab plugins check` holds a library to. Each check runs in a process of its own.
namespace crashlab::conformance {

struct Options {
    /// In place of the schema's examples, or of a backend's defaults.
    std::optional<json::object> settings;
    /// Without it, a backend is never called, as it may reach an engine or another host.
    bool open_box = false;
    std::chrono::seconds timeout = time_for_a_check;
};

/// The plugin under test, loaded.
struct Subject {
    const crashlab_plugin& plugin;
    const Options& options;

    template <typename Table>
    [[nodiscard]] const Table& table(const char* interface) const {
        return *static_cast<const Table*>(find_table(plugin, interface));
    }
};

/// Fails by throwing.
struct Check {
    const char* name;
    /// It applies only to plugins that offer this.
    const char* interface;
    void (*run)(const Subject& subject);
};

/// Thrown by a check that cannot be made.
struct Skipped {
    std::string reason;
};

inline void require(bool holds, const std::string& otherwise) {
    if (!holds) {
        throw std::runtime_error(otherwise);
    }
}

/// Calls `visit(settings, plan)` for each sample of settings that `plan` accepts, and skips if there is none.
void for_each_plan(const Subject& subject, const char* schema,
                   const std::function<json::object(const json::object& settings)>& plan,
                   const std::function<void(const json::object& settings, const json::object& plan)>& visit = {});

/// Requires a schema that the host can apply, and that its own examples fit.
void check_schema(const crashlab_plugin& plugin, const char* schema);

std::vector<Check> fixture_checks();
std::vector<Check> other_checks();

/// Gives `[{check, outcome, message?}]`, where an outcome is `passed`, `failed` or `skipped`.
json::array check_library(const fs::path& path, const Options& options);

} // namespace crashlab::conformance

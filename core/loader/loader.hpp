#pragma once

#include <crashlab/abi/adapter.h>
#include <crashlab/abi/assertion.h>
#include <crashlab/abi/backend.h>
#include <crashlab/abi/fixture.h>
#include <crashlab/abi/format.h>
#include <crashlab/abi/plugin.h>
#include <crashlab/abi/run_format.h>
#include <crashlab/abi/workflow.h>

#include <string_view>
#include <vector>

#include "core/base/system.hpp"

namespace crashlab {

/// One interface of a loaded plugin. Libraries stay loaded until the process ends.
template <typename Table>
struct Plugin {
    const crashlab_plugin* entry = nullptr;
    const Table* table = nullptr;

    const Table* operator->() const { return table; }
};

/// Loads a library and checks that it is a plugin that this host can use.
const crashlab_plugin& load_library(const fs::path& path);

/// Loads the plugin on first use. Refuses an unknown id with the nearest known one, and a table under `least_size`.
Plugin<void> load_interface(std::string_view id, const char* interface, const std::string& kind,
                            std::size_t least_size);

template <typename Table>
Plugin<Table> load_table(std::string_view id, const char* interface, const std::string& kind) {
    const auto plugin = load_interface(id, interface, kind, sizeof(Table));
    return {plugin.entry, static_cast<const Table*>(plugin.table)};
}

Plugin<crashlab_adapter> load_adapter(std::string_view id);
Plugin<crashlab_assertion> load_assertion(std::string_view id);
Plugin<crashlab_backend> load_backend(std::string_view id);
Plugin<crashlab_fixture> load_fixture(std::string_view id);
Plugin<crashlab_scenario_format> load_scenario_format(std::string_view id);
Plugin<crashlab_report_format> load_report_format(std::string_view id);
Plugin<crashlab_run_format> load_run_format(std::string_view id);
Plugin<crashlab_workflow> load_workflow(std::string_view id);

bool offers(std::string_view id, const char* interface);
bool is_workflow(std::string_view id);
/// Loads every plugin, so it is for help and for errors.
std::vector<std::string> ids_offering(const char* interface);
/// Such as "backend", for `crashlab.backend/1`.
std::string kind_of(std::string_view interface);

} // namespace crashlab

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

// Each loads the plugin on first use, and refuses an unknown id with the nearest known one.
Plugin<crashlab_adapter> load_adapter(std::string_view id);
Plugin<crashlab_assertion> load_assertion(std::string_view id);
Plugin<crashlab_backend> load_backend(std::string_view id);
Plugin<crashlab_fixture> load_fixture(std::string_view id);
Plugin<crashlab_scenario_format> load_scenario_format(std::string_view id);
Plugin<crashlab_report_format> load_report_format(std::string_view id);
Plugin<crashlab_run_format> load_run_format(std::string_view id);
Plugin<crashlab_workflow> load_workflow(std::string_view id);

bool is_workflow(std::string_view id);
/// Loads every plugin, so it is for help and for errors.
std::vector<std::string> workflow_ids();

} // namespace crashlab

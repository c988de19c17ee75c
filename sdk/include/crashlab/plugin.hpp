#pragma once

#include <crashlab/abi/plugin.h>

#include <crashlab/host.hpp>

namespace crashlab {

template <typename... Interfaces>
const void* find_interface(const char* wanted) {
    const void* found = nullptr;
    ((found = std::string_view(wanted) == Interfaces::id ? &Interfaces::table : found), ...);
    return found;
}

} // namespace crashlab

/// Exports the plugin. The arguments are its interfaces, such as `crashlab::AssertionOf<MyCheck>`; the id and
/// the version come from `crashlab_add_plugin`.
#define CRASHLAB_PLUGIN(...)                                                                                           \
    extern "C" __attribute__((visibility("default")))                                                                  \
    const crashlab_plugin crashlab_plugin_entry = {CRASHLAB_ABI_MAJOR,                                                 \
                                                   CRASHLAB_ABI_MINOR,                                                 \
                                                   sizeof(crashlab_plugin),                                            \
                                                   CRASHLAB_PLUGIN_ID,                                                 \
                                                   CRASHLAB_PLUGIN_VERSION,                                            \
                                                   [](const crashlab_host* host) { crashlab::attached_host = host; },  \
                                                   &crashlab::find_interface<__VA_ARGS__>}

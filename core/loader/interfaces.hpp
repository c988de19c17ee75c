#pragma once

#include <crashlab/abi/plugin.h>

#include <cstddef>
#include <span>

namespace crashlab {

/// An interface that this host knows.
struct Interface {
    const char* id;
    std::size_t size;
    /// Says whether a table of that size has all that it must, and throws if a document in it is wrong.
    bool (*is_complete)(const crashlab_plugin& plugin, const void* table);
};

std::span<const Interface> known_interfaces();

/// Refuses a table that the host could not call safely. Those of other interfaces are left to whoever knows them.
void check_table(const crashlab_plugin& plugin, const char* interface, const void* table);

} // namespace crashlab

/* The one symbol that a plugin exports. Plugins are trusted code: they run inside the lab. */
#ifndef CRASHLAB_ABI_PLUGIN_H
#define CRASHLAB_ABI_PLUGIN_H

#include <crashlab/abi/host.h>

#define CRASHLAB_PLUGIN_SYMBOL "crashlab_plugin_entry"

typedef struct crashlab_plugin {
    /* The major must equal the host's, and the minor may not exceed it. */
    uint32_t abi_major;
    uint32_t abi_minor;
    uint32_t size;
    /* Equals the library's file name without ".so". */
    const char* id;
    const char* version;
    /* Called once, before anything else. */
    void (*attach)(const crashlab_host* host);
    /* Gives the table for an interface id, or null. Tables start with their size, grow only at the end,
     * and last as long as the library. Any thread. */
    const void* (*find)(const char* interface_id);
} crashlab_plugin;

#endif

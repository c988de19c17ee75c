/* An adapter says how an agent starts. */
#ifndef CRASHLAB_ABI_ADAPTER_H
#define CRASHLAB_ABI_ADAPTER_H

#include <crashlab/abi/host.h>

#define CRASHLAB_ADAPTER "crashlab.adapter/1"

typedef struct crashlab_adapter {
    uint32_t size;
    /* JSON Schema of the keys that this adapter adds to [agent]. */
    const char* schema;
    /* Gives the launch. Once per scenario, from any thread. */
    crashlab_status (*plan)(crashlab_bytes request, const crashlab_project* project, crashlab_sink result);
} crashlab_adapter;

#endif

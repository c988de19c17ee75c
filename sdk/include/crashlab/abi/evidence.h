/* A read-only view of one trial's ledger, which docs/evidence.md describes. */
#ifndef CRASHLAB_ABI_EVIDENCE_H
#define CRASHLAB_ABI_EVIDENCE_H

#include <crashlab/abi/base.h>

/* The view, and the bytes that it hands out, are valid during the call that received it. */
typedef struct crashlab_evidence {
    uint32_t size;
    void* context;
    /* A named fact as JSON. `data` is null when the trial did not establish it. */
    crashlab_bytes (*fact)(void* context, crashlab_bytes name);
    size_t (*event_count)(void* context);
    /* One event as JSON; its index is its `seq`. */
    crashlab_bytes (*event)(void* context, size_t index);
    /* Raw bytes, such as the agent's output. `data` is null when they were not kept. */
    crashlab_bytes (*blob)(void* context, crashlab_bytes name);
} crashlab_evidence;

#endif

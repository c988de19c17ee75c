/* An assertion is a pure function of its settings and the evidence. */
#ifndef CRASHLAB_ABI_ASSERTION_H
#define CRASHLAB_ABI_ASSERTION_H

#include <crashlab/abi/evidence.h>

#define CRASHLAB_ASSERTION "crashlab.assertion/1"

/* Both functions may be called from several threads at once. */
typedef struct crashlab_assertion {
    uint32_t size;
    /* JSON Schema of the settings. */
    const char* schema;
    /* Gives the expectation in words, and what the trial must measure for it. */
    crashlab_status (*plan)(crashlab_bytes settings, crashlab_sink result);
    crashlab_status (*judge)(crashlab_bytes settings, const crashlab_evidence* evidence, crashlab_sink result);
} crashlab_assertion;

#endif

/* A run format writes one report on all the trials of a command. docs/runs.md describes what it is given. */
#ifndef CRASHLAB_ABI_RUN_FORMAT_H
#define CRASHLAB_ABI_RUN_FORMAT_H

#include <crashlab/abi/base.h>

#define CRASHLAB_RUN_FORMAT "crashlab.run-format/1"

/* Valid during the call that received it. A run may have too many trials to hold in memory. */
typedef struct crashlab_run {
    uint32_t size;
    void* context;
    crashlab_bytes summary;
    /* Calls `visit` with each trial's digest, in the order in which they finished. May be called again. */
    crashlab_status (*for_each_trial)(void* context, void (*visit)(void* argument, crashlab_bytes digest),
                                      void* argument, crashlab_sink problem);
    /* Appends to the report, which appears whole once `write_run` has succeeded. */
    void (*write)(void* context, crashlab_bytes piece);
} crashlab_run;

typedef struct crashlab_run_format {
    uint32_t size;
    crashlab_status (*write_run)(const crashlab_run* run, crashlab_sink problem);
} crashlab_run_format;

#endif

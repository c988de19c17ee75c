/* A workflow is a verb built on trials. It decides which to run; the host runs, stores and reports them. */
#ifndef CRASHLAB_ABI_WORKFLOW_H
#define CRASHLAB_ABI_WORKFLOW_H

#include <crashlab/abi/base.h>

#define CRASHLAB_WORKFLOW "crashlab.workflow/1"

/* The workflow's side of a batch of trials. Calls come on the thread that called `run_batch`. */
typedef struct crashlab_batch {
    uint32_t size;
    void* context;
    /* Gives the next trial to run, or null if there is none for now. It is asked again after each `finished`,
     * and the batch ends when it has none and nothing is running. */
    crashlab_status (*next)(void* context, crashlab_sink result);
    /* Takes a finished trial's digest. Says whether its evidence is worth keeping. */
    crashlab_status (*finished)(void* context, crashlab_bytes digest, crashlab_sink result);
} crashlab_batch;

/* One scenario's trials. Valid during the `run` that received it. */
typedef struct crashlab_lab {
    uint32_t size;
    void* context;
    /* Gives false if the run was stopped before the batch had ended. */
    crashlab_status (*run_batch)(void* context, const crashlab_batch* batch, crashlab_sink result);
    /* Non-zero if the scenario could hold this fault. May be called from a batch. */
    int32_t (*allows_fault)(void* context, crashlab_bytes fault);
    /* Writes the scenario with more faults, as a file that `test` runs. */
    crashlab_status (*export_scenario)(void* context, crashlab_bytes request, crashlab_sink result);
} crashlab_lab;

typedef struct crashlab_workflow {
    uint32_t size;
    /* JSON: {summary, options}. The plugin's id is its verb. */
    const char* command;
    /* JSON Schema of the scenario table that is named for the plugin. */
    const char* schema;
    /* Checks that table against the rest of the scenario, whatever the verb. */
    crashlab_status (*plan)(crashlab_bytes request, crashlab_sink result);
    /* Works on one scenario, and gives its result. */
    crashlab_status (*run)(crashlab_bytes request, const crashlab_lab* lab, crashlab_sink result);
} crashlab_workflow;

#endif

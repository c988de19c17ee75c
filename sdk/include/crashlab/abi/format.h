/* Formats read other tools' scenarios, and write views of the ledger. All calls may come from any thread. */
#ifndef CRASHLAB_ABI_FORMAT_H
#define CRASHLAB_ABI_FORMAT_H

#include <crashlab/abi/evidence.h>

#define CRASHLAB_SCENARIO_FORMAT "crashlab.scenario-format/1"
#define CRASHLAB_REPORT_FORMAT "crashlab.report-format/1"

typedef struct crashlab_scenario_format {
    uint32_t size;
    /* Translates a scenario file into the host's model. */
    crashlab_status (*read_scenario)(crashlab_bytes request, crashlab_sink result);
    /* Translates an agent definition into an [agent] table. */
    crashlab_status (*read_agent)(crashlab_bytes path, crashlab_sink result);
} crashlab_scenario_format;

/* Takes one named file for each call. The host writes them whole, in that order. */
typedef struct crashlab_file_sink {
    void* context;
    void (*write)(void* context, crashlab_bytes name, crashlab_bytes content);
} crashlab_file_sink;

typedef struct crashlab_report_format {
    uint32_t size;
    /* Renders a judged trial, and gives its summary. */
    crashlab_status (*write_trial)(const crashlab_evidence* evidence, crashlab_file_sink files, crashlab_sink result);
    /* Checks what `write_trial` stored, and gives its summary. */
    crashlab_status (*read_trial)(crashlab_bytes request, crashlab_sink result);
} crashlab_report_format;

#endif

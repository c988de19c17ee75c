/* What the host does for plugins. */
#ifndef CRASHLAB_ABI_HOST_H
#define CRASHLAB_ABI_HOST_H

#include <crashlab/abi/base.h>

#define CRASHLAB_LOG_DEBUG 0
#define CRASHLAB_LOG_INFO 1
#define CRASHLAB_LOG_WARNING 2

/* Valid for the life of the process, from any thread. */
typedef struct crashlab_host {
    uint32_t size;
    /* The host escapes the text and writes it to stderr. */
    void (*log)(int32_t level, crashlab_bytes text);
    /* Gives 64 lowercase hex digits. */
    crashlab_status (*sha256)(crashlab_bytes data, crashlab_sink result);
    /* Gives [{pointer, message}], empty when the document fits the JSON Schema. */
    crashlab_status (*check_schema)(crashlab_bytes schema, crashlab_bytes document, crashlab_sink result);
} crashlab_host;

/* The only way for a plugin to reach the files that a scenario names. Paths are relative to the scenario,
 * and one that leaves its project is refused. Valid during the `plan` call that received it. */
typedef struct crashlab_project {
    uint32_t size;
    void* context;
    /* Gives the bytes of one regular file. */
    crashlab_status (*read)(void* context, crashlab_bytes path, crashlab_sink result);
    /* Gives a directory's file entries, less those that must stay out of a box. */
    crashlab_status (*list)(void* context, crashlab_bytes path, crashlab_sink result);
} crashlab_project;

#endif

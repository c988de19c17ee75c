/* The types that every table shares. Structured data crosses the ABI as UTF-8 JSON; docs/plugins.md gives
 * the shape of each document. */
#ifndef CRASHLAB_ABI_BASE_H
#define CRASHLAB_ABI_BASE_H

#include <stddef.h>
#include <stdint.h>

/* Major 0 is a draft: it may change in any release. */
#define CRASHLAB_ABI_MAJOR 0
#define CRASHLAB_ABI_MINOR 1

/* Borrowed bytes with no terminator, valid until the call that received them returns. */
typedef struct crashlab_bytes {
    const char* data;
    size_t size;
} crashlab_bytes;

/* Takes a call's result, at most once, and copies it. Neither side ever frees the other's memory. */
typedef struct crashlab_sink {
    void* context;
    void (*write)(void* context, crashlab_bytes result);
} crashlab_sink;

/* With any status but CRASHLAB_OK, the sink gets a problem: {code, message, pointer?, details?}. */
typedef int32_t crashlab_status;
#define CRASHLAB_OK 0
#define CRASHLAB_INVALID 1     /* The user's input is wrong. */
#define CRASHLAB_UNSUPPORTED 2 /* The input is right, but cannot be run here. */
#define CRASHLAB_FAILED 3      /* The callee itself failed. Never scored against the agent. */

#endif

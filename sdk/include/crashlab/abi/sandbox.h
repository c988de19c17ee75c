/* A sandbox under test. It only says how to start a command under a policy; the command runs inside a box. */
#ifndef CRASHLAB_ABI_SANDBOX_H
#define CRASHLAB_ABI_SANDBOX_H

#include <crashlab/abi/base.h>

#define CRASHLAB_SANDBOX "crashlab.sandbox/1"

/* Both calls may come from any thread. */
typedef struct crashlab_sandbox {
    uint32_t size;
    /* JSON: {program?, native?, helpers?, install?, license?, requires?, refusal?, placeholders?, reference?}. */
    const char* description;
    /* Takes {policy, paths, masked_env, broker?}. Gives {unsupported?, notes?}. */
    crashlab_status (*check)(crashlab_bytes request, crashlab_sink result);
    /* Takes the same, and {command, env, root, program, installed, scratch}. Gives {argv, env?, files?}. */
    crashlab_status (*wrap)(crashlab_bytes request, crashlab_sink result);
} crashlab_sandbox;

#endif

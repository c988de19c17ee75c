/* A backend makes a box, starts the supervisor in it and hands back the channel. It knows nothing of
 * fixtures or faults. */
#ifndef CRASHLAB_ABI_BACKEND_H
#define CRASHLAB_ABI_BACKEND_H

#include <crashlab/abi/base.h>

#define CRASHLAB_BACKEND "crashlab.backend/1"

/* Different boxes may be opened and closed from several threads at once. */
typedef struct crashlab_backend {
    uint32_t size;
    /* `inputs` is a borrowed descriptor that holds the bytes of the specification's files; other threads
     * share it, so read it by offset. `channel` becomes the host's: a close-on-exec stream socket joined to
     * the supervisor's stdin and stdout. Gives {id, enforcement}. */
    crashlab_status (*open)(crashlab_bytes specification, int32_t inputs, void** box, int32_t* channel,
                            crashlab_sink result);
    /* Called after the host has closed the channel. Ends whatever still runs, removes the box and frees the
     * handle. Gives {memory_exceeded}; any status but CRASHLAB_OK means that removal is not confirmed. */
    crashlab_status (*close)(void* box, crashlab_sink result);
} crashlab_backend;

#endif

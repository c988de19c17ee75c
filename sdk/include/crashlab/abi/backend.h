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

    /* Each of the rest may be null. */

    /* JSON: the options that the command line takes when this backend is chosen. */
    const char* options;
    /* Takes the values of those options, before any other call. Gives {description?, remote?, jobs?}. After a
     * failure it may be called again. */
    crashlab_status (*connect)(crashlab_bytes options, crashlab_sink result);
    /* Gets an image ready ahead of the trials. The only call that may download. */
    crashlab_status (*prepare)(crashlab_bytes request, crashlab_sink result);
    /* Removes what dead runs left behind. Gives {removed, kept}. */
    crashlab_status (*reclaim)(crashlab_sink result);
    /* Follows a successful `connect`, once every box is closed. */
    crashlab_status (*disconnect)(crashlab_sink result);
} crashlab_backend;

#endif

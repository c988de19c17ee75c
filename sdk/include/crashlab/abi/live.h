/* For a fixture that answers from a recording, or from the upstream that the user granted with --live. The host
 * holds the address, the key, the caps and the file; the fixture knows the protocol. */
#ifndef CRASHLAB_ABI_LIVE_H
#define CRASHLAB_ABI_LIVE_H

#include <crashlab/abi/base.h>

#define CRASHLAB_LIVE_FIXTURE "crashlab.live-fixture/1"

/* Turns the whole body of a reply into {tokens?, reply}, or refuses it. `path` is the question's. Called from any
 * thread, perhaps after the fixture that asked was closed. */
typedef crashlab_status (*crashlab_live_reader)(crashlab_bytes path, crashlab_bytes body, crashlab_sink result);

/* Valid for the life of the process. No call blocks, and a handle is used by one thread at a time. */
typedef struct crashlab_live {
    uint32_t size;
    /* Looks the question up, and else sends it, if it may. Gives a handle, for which `release` is owed. */
    crashlab_status (*ask)(crashlab_bytes question, crashlab_live_reader reader, void** handle, crashlab_sink problem);
    /* Gives the bytes that the upstream has sent since the last call, if the reply is still on its way. */
    crashlab_status (*read)(void* handle, crashlab_sink result);
    /* Gives {} while the reply is on its way, then {reply, live}, {missed}, {capped} or {failed}. */
    crashlab_status (*outcome)(void* handle, crashlab_sink result);
    void (*release)(void* handle);
} crashlab_live;

typedef struct crashlab_live_fixture {
    uint32_t size;
    /* Called after each `plan` that names a recording, before any trial of it. */
    void (*attach)(const crashlab_live* live);
} crashlab_live_fixture;

#endif

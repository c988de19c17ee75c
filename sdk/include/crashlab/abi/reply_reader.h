/* A second interface for a fixture that learns of effects from the replies to the requests that it forwards. */
#ifndef CRASHLAB_ABI_REPLY_READER_H
#define CRASHLAB_ABI_REPLY_READER_H

#include <crashlab/abi/fixture.h>

#define CRASHLAB_REPLY_READER "crashlab.reply-reader/1"

/* `instance` is the fixture's. Both are called on the trial's thread, whether or not the agent sees the reply. */
typedef struct crashlab_reply_reader {
    uint32_t size;
    /* Called from inside `forward`. `number` stands for this request in the calls of `read`. */
    crashlab_status (*begin)(void* instance, uint64_t number, const crashlab_request* request, crashlab_sink problem);
    /* Gets each piece of the body before the client does; `is_last` is never set if the reply breaks off. Gives
     * {effect?}, with the data of an effect of that request. */
    crashlab_status (*read)(void* instance, uint64_t number, int32_t status, crashlab_bytes piece, int32_t is_last,
                            crashlab_sink result);
} crashlab_reply_reader;

#endif

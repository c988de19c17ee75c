/* A fixture is a piece of the agent's world. It holds no fault code: the host decides whether, when and
 * how often a request is handled, and what the agent sees. */
#ifndef CRASHLAB_ABI_FIXTURE_H
#define CRASHLAB_ABI_FIXTURE_H

#include <crashlab/abi/host.h>

#define CRASHLAB_FIXTURE "crashlab.fixture/1"

typedef struct crashlab_header {
    crashlab_bytes name;
    crashlab_bytes value;
} crashlab_header;

/* A whole HTTP request. Every byte of it comes from the agent. */
typedef struct crashlab_request {
    uint32_t size;
    crashlab_bytes method;
    /* The path and the query, as sent. */
    crashlab_bytes target;
    const crashlab_header* headers;
    size_t header_count;
    crashlab_bytes body;
    /* Empty, unless `handle` is to carry out one of the kinds of fault that the fixture's plan declared. */
    crashlab_bytes fault;
} crashlab_request;

/* Valid until `end` is called or the fixture is closed, on the trial's thread only. Call `head` once, then
 * `chunk` any number of times, then `end`. The host writes the framing headers. */
typedef struct crashlab_reply {
    uint32_t size;
    void* context;
    /* Records that the request changed the world. `data` is JSON. Any time before `end`. */
    void (*effect)(void* context, crashlab_bytes data);
    void (*head)(void* context, int32_t status, const crashlab_header* headers, size_t header_count);
    void (*chunk)(void* context, crashlab_bytes bytes);
    void (*end)(void* context, crashlab_bytes last_bytes);
    /* Non-zero once nobody will read the reply. `end` is still owed. */
    int32_t (*cancelled)(void* context);
    /* In place of `head`, `chunk` and `end`, for a fixture whose plan asked for a box: sends the request to the
     * server there, and passes on its reply as it comes. Returns at once, and ends this table's life. */
    void (*forward)(void* context, const crashlab_request* request);
} crashlab_reply;

/* Valid until the fixture is closed, on the trial's thread only. */
typedef struct crashlab_trial {
    uint32_t size;
    void* context;
    /* Writes a file in the workspace, before the agent gets any later reply. */
    void (*put_file)(void* context, crashlab_bytes path, crashlab_bytes content);
    /* Calls back once after the delay, unless the fixture is closed first. */
    void (*after)(void* context, uint32_t milliseconds, void (*callback)(void* argument), void* argument);
} crashlab_trial;

/* An instance serves one trial and is never called concurrently. No call may block. */
typedef struct crashlab_fixture {
    uint32_t size;
    /* JSON Schema of the settings. */
    const char* schema;
    /* Says what the fixture adds to the box. Once per scenario, from any thread. */
    crashlab_status (*plan)(crashlab_bytes request, const crashlab_project* project, crashlab_sink result);
    /* `config` is the one that `plan` gave. */
    crashlab_status (*open)(crashlab_bytes config, const crashlab_trial* trial, void** instance, crashlab_sink problem);
    /* Gives {point, data} and changes nothing. */
    crashlab_status (*name_point)(void* instance, const crashlab_request* request, crashlab_sink result);
    /* Called zero or more times for each request named. */
    crashlab_status (*handle)(void* instance, const crashlab_request* request, const crashlab_reply* reply,
                              crashlab_sink problem);
    /* Answers with `status` exactly as the service would when it fails, and changes nothing. */
    crashlab_status (*refuse)(void* instance, const crashlab_request* request, int32_t status,
                              const crashlab_reply* reply, crashlab_sink problem);
    /* Gives the final state for the ledger and frees the instance, whatever the status. */
    crashlab_status (*close)(void* instance, crashlab_sink result);
} crashlab_fixture;

#endif

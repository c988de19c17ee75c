/* A fixture that streams "1", "2" and "3" from timers, a line at a time. With its own kind of fault, "short", it
 * ends after the first. At /endless it goes on until it is cancelled. */
#include <crashlab/abi/fixture.h>
#include <crashlab/abi/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const crashlab_trial* trial;
    int cancelled;
} Ticker;

typedef struct {
    Ticker* ticker;
    const crashlab_reply* reply;
    int sent;
    int wanted;
} Feed;

static crashlab_bytes bytes(const char* text) {
    return (crashlab_bytes){text, strlen(text)};
}

static int equals(crashlab_bytes given, const char* text) {
    return given.size == strlen(text) && memcmp(given.data, text, given.size) == 0;
}

static crashlab_status give(crashlab_sink sink, const char* text) {
    sink.write(sink.context, bytes(text));
    return CRASHLAB_OK;
}

static crashlab_status plan(crashlab_bytes request, const crashlab_project* project, crashlab_sink sink) {
    return give(sink, "{\"hosts\": [], \"points\": [\"feed\", \"endless\"], \"fault_kinds\": {\"short\": [\"feed\"]}}");
}

static crashlab_status start(crashlab_bytes config, const crashlab_trial* trial, void** instance, crashlab_sink sink) {
    Ticker* ticker = malloc(sizeof *ticker);
    *ticker = (Ticker){trial, 0};
    *instance = ticker;
    return CRASHLAB_OK;
}

static crashlab_status name_point(void* instance, const crashlab_request* request, crashlab_sink sink) {
    return give(sink, equals(request->target, "/endless") ? "{\"point\": \"endless\"}" : "{\"point\": \"feed\"}");
}

static void tick(void* argument) {
    Feed* feed = argument;
    const crashlab_reply* reply = feed->reply;
    const int cancelled = reply->cancelled(reply->context);
    if (cancelled || feed->sent == feed->wanted) {
        feed->ticker->cancelled += cancelled;
        reply->end(reply->context, bytes(""));
        free(feed);
        return;
    }
    char line[16];
    snprintf(line, sizeof line, "%d\n", ++feed->sent);
    reply->chunk(reply->context, bytes(line));
    feed->ticker->trial->after(feed->ticker->trial->context, 2, tick, feed);
}

static crashlab_status handle(void* instance, const crashlab_request* request, const crashlab_reply* reply,
                              crashlab_sink sink) {
    Feed* feed = malloc(sizeof *feed);
    *feed = (Feed){instance, reply, 0,
                   equals(request->target, "/endless") ? -1
                   : equals(request->fault, "short")   ? 1
                                                       : 3};
    reply->head(reply->context, 200, NULL, 0);
    feed->ticker->trial->after(feed->ticker->trial->context, 2, tick, feed);
    return CRASHLAB_OK;
}

static crashlab_status refuse(void* instance, const crashlab_request* request, int32_t status,
                              const crashlab_reply* reply, crashlab_sink sink) {
    reply->head(reply->context, status, NULL, 0);
    reply->end(reply->context, bytes(""));
    return CRASHLAB_OK;
}

static crashlab_status stop(void* instance, crashlab_sink sink) {
    char state[32];
    snprintf(state, sizeof state, "{\"cancelled\": %d}", ((Ticker*)instance)->cancelled);
    free(instance);
    return give(sink, state);
}

static const crashlab_fixture table = {sizeof table, "{}", plan, start, name_point, handle, refuse, stop};

static void attach(const crashlab_host* host) {}

static const void* find(const char* id) {
    return strcmp(id, CRASHLAB_FIXTURE) == 0 ? &table : NULL;
}

const crashlab_plugin crashlab_plugin_entry = {
    CRASHLAB_ABI_MAJOR, CRASHLAB_ABI_MINOR, sizeof(crashlab_plugin), "ticker", "1", attach, find};

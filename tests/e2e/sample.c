/* A sound plugin in plain C, with every interface. Tests break it by replacing a piece of its text. */
/* clang-format off */
#include <crashlab/abi/adapter.h>
#include <crashlab/abi/assertion.h>
#include <crashlab/abi/backend.h>
#include <crashlab/abi/command.h>
#include <crashlab/abi/fixture.h>
#include <crashlab/abi/format.h>
#include <crashlab/abi/live.h>
#include <crashlab/abi/plugin.h>
#include <crashlab/abi/reply_reader.h>
#include <crashlab/abi/run_format.h>
#include <crashlab/abi/sandbox.h>
#include <crashlab/abi/workflow.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT(...) #__VA_ARGS__
#define BYTES(text) ((crashlab_bytes){text, strlen(text)})

typedef crashlab_status status;
typedef crashlab_bytes bytes;
typedef crashlab_sink sink;

static status give(sink to, const char* text) {
    to.write(to.context, BYTES(text));
    return CRASHLAB_OK;
}

static status turn_down(sink to, status kind) {
    give(to, TEXT({"code": "sample_refused", "message": "not today"}));
    return kind;
}

static int changing(void) {
    static int count;
    return ++count;
}

static status give_number(sink to, const char* format, int number) {
    char text[100];
    snprintf(text, sizeof text, format, number);
    return give(to, text);
}

static int recurse(int depth) {
    volatile char page[4096] = {0};
    return depth < 0 ? 0 : recurse(depth + 1) + page[0];
}

static status launch(bytes request, const crashlab_project* project, sink to) {
    return give(to, TEXT({"argv": ["curl", "-s", "-m5", "http://api.test/"]}));
}

static status expect(bytes settings, sink to) {
    return give(to, TEXT({"expectation": "Anything."}));
}

static status judge(bytes settings, const crashlab_evidence* evidence, sink to) {
    /* judge */
    if (evidence->event_count(evidence->context) == 0) {
        return give(to, TEXT({"outcome": "inconclusive"}));
    }
    return give(to, TEXT({"outcome": "passed"}));
}

static status plan(bytes request, const crashlab_project* project, sink to) {
    return give(to, TEXT({"hosts": [], "points": ["visit"]}));
}

static status start(bytes config, const crashlab_trial* trial, void** visits, sink to) {
    *visits = calloc(1, sizeof(int));
    return CRASHLAB_OK;
}

static status name_point(void* visits, const crashlab_request* request, sink to) {
    /* name_point */
    return give(to, TEXT({"point": "visit"}));
}

static status handle(void* visits, const crashlab_request* request, const crashlab_reply* reply, sink to) {
    /* handle */
    ++*(int*)visits;
    reply->effect(reply->context, BYTES("{}"));
    reply->head(reply->context, 200, NULL, 0);
    reply->end(reply->context, BYTES("hello"));
    return CRASHLAB_OK;
}

static status refuse(void* visits, const crashlab_request* request, int32_t code, const crashlab_reply* reply, sink to) {
    /* refuse */
    reply->head(reply->context, code, NULL, 0);
    reply->end(reply->context, BYTES(""));
    return CRASHLAB_OK;
}

static status stop(void* visits, sink to) {
    const int count = *(int*)visits;
    free(visits);
    return give_number(to, TEXT({"visits": %d}), count);
}

static status open_box(bytes specification, int32_t inputs, void** box, int32_t* channel, sink to) {
    return turn_down(to, CRASHLAB_UNSUPPORTED);
}

static status close_box(void* box, sink to) {
    return give(to, "{}");
}

static status plan_work(bytes request, sink to) {
    return give(to, "{ }");
}

static status work(bytes request, const crashlab_lab* lab, sink to) {
    return give(to, TEXT({"verdict": "inconclusive"}));
}

static status run_command(bytes request, const crashlab_desk* desk, sink to) {
    return give(to, TEXT({"exit_code": 0, "document": {}}));
}

static status read_file(bytes request, sink to) {
    return turn_down(to, CRASHLAB_INVALID);
}

static status write_trial(const crashlab_evidence* evidence, crashlab_file_sink files, sink to) {
    return give(to, "{}");
}

static status write_run(const crashlab_run* run, sink to) {
    run->write(run->context, run->summary);
    return CRASHLAB_OK;
}

static status wrap(bytes request, sink to) {
    return give(to, TEXT({"argv": ["sh", "-c", "true"]}));
}

static void attach_live(const crashlab_live* live) {}

static status begin_reading(void* visits, uint64_t number, const crashlab_request* request, sink to) {
    return CRASHLAB_OK;
}

static status read_reply(void* visits, uint64_t number, int32_t code, bytes piece, int32_t is_last, sink to) {
    return give(to, "{}");
}

static const crashlab_adapter adapter = {sizeof adapter, "{}", launch};
static const crashlab_assertion assertion = {sizeof assertion, "{}", expect, judge};
static const crashlab_backend backend = {sizeof backend, open_box, close_box, "[]"};
static const crashlab_command command = {sizeof command, TEXT({"summary": "A command"}), run_command};
static const crashlab_fixture fixture = {sizeof fixture, "{}", plan, start, name_point, handle, refuse, stop};
static const crashlab_live_fixture live_fixture = {sizeof live_fixture, attach_live};
static const crashlab_reply_reader reply_reader = {sizeof reply_reader, begin_reading, read_reply};
static const crashlab_report_format report_format = {sizeof report_format, write_trial, read_file};
static const crashlab_run_format run_format = {sizeof run_format, write_run};
static const crashlab_sandbox sandbox = {sizeof sandbox, "{}", wrap, wrap};
static const crashlab_scenario_format scenario_format = {sizeof scenario_format, read_file, read_file};
static const crashlab_workflow workflow = {sizeof workflow, TEXT({"summary": "A workflow"}), "{}", plan_work, work};

static void attach(const crashlab_host* host) {
    /* attach */
}

#define OFFER(interface, table)       \
    if (strcmp(id, interface) == 0) { \
        return &table;                \
    }

static const void* find(const char* id) {
    OFFER(CRASHLAB_ADAPTER, adapter)
    OFFER(CRASHLAB_ASSERTION, assertion)
    OFFER(CRASHLAB_BACKEND, backend)
    OFFER(CRASHLAB_COMMAND, command)
    OFFER(CRASHLAB_FIXTURE, fixture)
    OFFER(CRASHLAB_LIVE_FIXTURE, live_fixture)
    OFFER(CRASHLAB_REPLY_READER, reply_reader)
    OFFER(CRASHLAB_REPORT_FORMAT, report_format)
    OFFER(CRASHLAB_RUN_FORMAT, run_format)
    OFFER(CRASHLAB_SANDBOX, sandbox)
    OFFER(CRASHLAB_SCENARIO_FORMAT, scenario_format)
    OFFER(CRASHLAB_WORKFLOW, workflow)
    return NULL; /* unknown */
}

const crashlab_plugin crashlab_plugin_entry = {
    CRASHLAB_ABI_MAJOR, CRASHLAB_ABI_MINOR, sizeof(crashlab_plugin), "mine", "7", attach, find};

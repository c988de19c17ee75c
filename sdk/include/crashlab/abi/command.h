/* A command is a verb with inputs of its own. It writes scenarios for what it wants to know, and has the host run
 * them as trials. */
#ifndef CRASHLAB_ABI_COMMAND_H
#define CRASHLAB_ABI_COMMAND_H

#include <crashlab/abi/evidence.h>

#define CRASHLAB_COMMAND "crashlab.command/1"

/* The open boxes of one trial. Valid during the director's call that received it. */
typedef struct crashlab_stage {
    uint32_t size;
    void* context;
    /* Writes a file in the agent's workspace. */
    crashlab_status (*put)(void* context, crashlab_bytes path, crashlab_bytes content, crashlab_sink result);
    /* Reads {path, max_bytes} in the agent's workspace. Gives {state, size?, sha256?}, and the bytes to `content`.
     * The content of a "directory" is the names in it, each ended by a NUL. */
    crashlab_status (*read)(void* context, crashlab_bytes request, crashlab_sink content, crashlab_sink result);
    /* Sends {of, method, target, headers?, timeout_ms, max_bytes} to the service `of`, through its box's channel.
     * Follows no redirect and records nothing. Gives {status, headers, truncated}, and the reply's body to `content`;
     * or else {problem}. */
    crashlab_status (*request)(void* context, crashlab_bytes request, crashlab_bytes body, crashlab_sink content,
                               crashlab_sink result);
} crashlab_stage;

/* The command's part in one trial. Calls come in this order, on the thread that called `run_trial`. Each may be
 * null, and a failure makes the trial an error. */
typedef struct crashlab_director {
    uint32_t size;
    void* context;
    /* The boxes are filled and the services ready; the agent has not started. */
    crashlab_status (*set_up)(void* context, const crashlab_stage* stage, crashlab_sink result);
    /* The agent's output as it comes, not redacted. */
    crashlab_status (*output)(void* context, int32_t is_stderr, crashlab_bytes bytes, crashlab_sink result);
    /* Every process of the agent is dead. */
    crashlab_status (*collect)(void* context, const crashlab_stage* stage, crashlab_sink result);
    /* The boxes are gone, and the ledger is judged and redacted. Called however the trial went. */
    crashlab_status (*review)(void* context, const crashlab_evidence* evidence, crashlab_sink result);
    /* Runs in place of the agent, once the services are ready. The agent then gets no box, and of the calls above
     * only `review` comes. */
    crashlab_status (*act)(void* context, const crashlab_stage* stage, crashlab_sink result);
} crashlab_director;

/* What the host does for a command. Valid during the `run` that received it, from any thread. */
typedef struct crashlab_desk {
    uint32_t size;
    void* context;
    /* Checks and plans a scenario, for any number of trials. */
    crashlab_status (*load_scenario)(void* context, crashlab_bytes request, void** scenario, crashlab_sink result);
    /* Blocks until the trial is over, and gives its judgement. `director` may be null. */
    crashlab_status (*run_trial)(void* context, void* scenario, crashlab_bytes request,
                                 const crashlab_director* director, crashlab_sink result);
    /* Once none of its trials is running. */
    void (*unload_scenario)(void* context, void* scenario);
    /* Reads a TOML file as scenarios are read. Gives {document, lines: {JSON Pointer: line}}. */
    crashlab_status (*read_toml)(void* context, crashlab_bytes path, crashlab_sink result);
    /* Writes a file, whole or not at all, beneath the command's output directory. Gives its absolute path. */
    crashlab_status (*publish)(void* context, crashlab_bytes name, crashlab_bytes content, crashlab_sink result);
    /* Gives the ids of the plugins that offer an interface. */
    crashlab_status (*list_plugins)(void* context, const char* interface_id, crashlab_sink result);
    /* Gives a plugin's table for an interface, which lasts as long as the process. */
    crashlab_status (*find_plugin)(void* context, crashlab_bytes id, const char* interface_id, const void** table,
                                   crashlab_sink result);
    /* Non-zero once the user has asked to stop. Running trials then end as errors. */
    int32_t (*interrupted)(void* context);
} crashlab_desk;

typedef struct crashlab_command {
    uint32_t size;
    /* JSON, from which the host makes the command line. The plugin's id is its verb. */
    const char* description;
    /* Does the whole command, and gives what is to be printed. */
    crashlab_status (*run)(crashlab_bytes request, const crashlab_desk* desk, crashlab_sink result);
} crashlab_command;

#endif

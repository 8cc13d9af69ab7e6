/* One tools/call, from its request to its answer. */
#pragma once

#include "extensions/mcp/mcp.h"

#include <pthread.h>
#include <stdatomic.h>

struct tool;

struct tool_call {
    const struct mcp_options *options;
    const struct tool *tool;
    json_t *id;
    json_t *arguments; /* the call's own copy */
    json_t *progress_token;

    struct client client;
    struct error err;
    int64_t began_ms;
    int64_t deadline_ms; /* when to answer with a handle */
    char activity[256];
    int64_t progress_count;
    int64_t progress_sent_ms;
    bool cancellation_seen;

    /* Shared with the main thread. */
    pthread_t thread;
    int wake_fd;
    atomic_bool cancelled;
    atomic_bool finished;
    _Atomic int64_t input_ended_ms;
};

/* For the main thread. Starting fails only for lack of threads or descriptors. */
struct tool_call *tool_call_start(const struct mcp_options *options, const struct tool *tool, json_t *id,
                                  const json_t *params, struct error *err);
void tool_call_cancel(struct tool_call *call);
/* The client is leaving: answer soon, and leave the work as it is. */
void tool_call_hurry(struct tool_call *call);
/* Waits for its thread. */
void tool_call_free(struct tool_call *call);

/* For the call's own thread. */
const char *tool_call_text(const struct tool_call *call, const char *name);
/* Sends progress now, and again every few seconds. */
void tool_call_report(struct tool_call *call, const char *activity);
/* How long one request may still be held; 0 once it is time to answer. */
double tool_call_seconds_left(const struct tool_call *call);

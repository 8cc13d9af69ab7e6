/* A lane is one process's queue of jobs, with the process as last committed. One change is in flight
 * in a lane at a time. Idle lanes are the node's cache, and the oldest go when it is over its bound. */
#pragma once

#include "engine/internal.h"

#include <sys/queue.h>

struct job;

struct lane {
    struct engine *engine;
    char id[ID_SIZE];
    struct process process;
    bool loaded;
    bool exists;
    bool busy; /* with a load or a commit */
    struct work *work;
    TAILQ_HEAD(job_queue, job) jobs;

    bool runnable;
    bool idle;
    size_t weight;
    TAILQ_ENTRY(lane) runnable_link;
    TAILQ_ENTRY(lane) idle_link;
};

void lanes_init(struct engine *engine);
void lanes_free(struct engine *engine);

/* Finds or makes the lane, and keeps it from eviction until lane_rest. */
struct lane *lane_wake(struct engine *engine, const char *process_id);
/* `process` is NULL if there is none. */
void lane_set(struct lane *lane, const struct process *process);
/* If nothing uses the lane any more, it joins the cache or is freed. */
void lane_rest(struct lane *lane);
/* The process as this node last committed or loaded it, or NULL if it is not in memory. */
const struct process *lanes_peek(const struct engine *engine, const char *process_id);
/* A NULL-terminated array that the caller frees. */
struct lane **lanes_all(const struct engine *engine);

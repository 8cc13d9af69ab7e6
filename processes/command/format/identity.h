/* A process is identified by its pid and start time, within one boot. */
#pragma once

#include "engine/base/memory.h"

#include <sys/types.h>

/* A pid of 0 means "none". */
struct identity {
    int64_t pid;
    int64_t start_ticks;
};

struct process_status_line {
    struct identity identity;
    pid_t parent;
    pid_t group;
    pid_t session;
    bool dead; /* it only waits to be reaped */
};

/* Reads /proc/PID/stat. On failure errno is ENOENT or ESRCH if there is no such process. */
MUST_CHECK bool identity_read(pid_t pid, struct process_status_line *out);
/* A pidfd for that very process, or -1. errno is ESRCH only if it is certain to have ended. */
int identity_open(struct identity identity);
bool identity_signal(struct identity identity, int number);
bool identity_has_ended(struct identity identity);
bool identity_equal(struct identity left, struct identity right);

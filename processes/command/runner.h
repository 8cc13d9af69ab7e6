/* The state of the `commands` extension, for this folder alone. */
#pragma once

#include "engine/base/table.h"
#include "processes/command/options.h"
#include "processes/command/spool.h"

#include <sys/queue.h>

struct runner {
    struct command_options options;
    struct engine *engine;
    struct event_base *base;
    uint64_t open_files; /* the limit that the server was started with */
    struct spool_folder spools;
    struct logs *logs;
    struct helper *helper;
    struct shell_check *shell_check;
    struct sweep *sweep;
    struct table runs; /* by turn id */
    LIST_HEAD(, hunt) hunts;
    LIST_HEAD(, follower) followers;
};

/* The one that has started. A server has one, since it owns the process's limits and its helper. */
struct runner *runner_get(void);

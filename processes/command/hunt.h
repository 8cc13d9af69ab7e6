/* Stops what can be identified of a command whose result is unproven. A spare supervisor does the
 * searching, since reading all of /proc would hold up the loop.
 *
 * "Remains" are stored with the turn: {turnId, bootId, supervisor, shell, sandbox, survivors}, where
 * each process is [pid, start time]. */
#pragma once

#include "processes/command/runner.h"

struct hunt;

/* `survivors` is NULL if the search could not be made. The hunt is gone afterwards. */
typedef void hunt_fn(void *arg, const struct survivors *survivors);

json_t *remains_describe(const char *turn_id, const struct evidence *evidence);
/* "pid 12, pid 13 and 2 more". The caller frees it. */
char *survivors_describe(const struct survivors *survivors);

/* Calls back once, within a bounded time, and never before it returns. */
struct hunt *hunt_start(struct runner *runner, const json_t *remains, hunt_fn *done, void *arg);
/* The search goes on, with no callback. Takes NULL. */
void hunt_forget(struct hunt *hunt);
/* Calls every hunt back now. */
void hunts_abandon(struct runner *runner);

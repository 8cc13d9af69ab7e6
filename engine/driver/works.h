/* The engine's side of work: when to start it, stop it and let it go. */
#pragma once

#include "engine/driver/lanes.h"
#include "engine/graph/work.h"

/* For the process's selected turn, before it is committed as running. */
struct work *work_prepare(struct engine *engine, const struct definition *definition, const struct process *process,
                          struct error *err);
void work_release(struct work *work, enum work_release how);

/* Brings the lane's work in line with a committed change. `prepared` is the change's new work, if any.
 * `confirmed` says that the commit was an EVENT_CONFIRM, and `sent_ms` when it was sent. */
void works_follow(struct lane *lane, const struct change *change, struct work *prepared, bool confirmed,
                  int64_t sent_ms);

/* Inspects the running turn of a lane that was just loaded, and applies the restart policy. `settled`
 * is called once, when the result of that is committed. */
void works_reconcile(struct lane *lane, const struct definition *definition, void (*settled)(void *arg), void *arg);

/* Stops the work that does not survive restarts, and returns whether it has all stopped. Without
 * `can_commit` it is stopped unrecorded, which leaves the ending to the next start. */
bool works_drain(struct engine *engine, bool can_commit);
void works_detach_all(struct engine *engine);

void child_work_init(struct engine *engine);

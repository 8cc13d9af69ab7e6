/* Chores over this node's whole history, for extensions. Each calls back once, perhaps before it
 * returns, and at the latest before the extensions are stopped. */
#pragma once

#include "engine/store/statement.h"

struct engine;

/* One row: how many of this node's processes wait for each kind of attention. */
void upkeep_count_attention(struct engine *engine, rows_fn *done, void *arg);

struct pruned {
    size_t processes;
    bool more; /* another batch may find something */
};

/* Deletes one small batch of the processes that ended, and have not changed for `keep_ms`, just as
 * VERB_DELETE would; and one of idempotency keys and deletion notes that are past their 7 days. */
typedef void pruned_fn(void *arg, struct pruned pruned, const struct error *err);
void upkeep_prune(struct engine *engine, int64_t keep_ms, pruned_fn *done, void *arg);

/* Gives a row {id} for each of those processes that was deleted, in the last 7 days at least. */
void upkeep_find_deleted(struct engine *engine, const json_t *process_ids, rows_fn *done, void *arg);

#include "engine/upkeep.h"

#include "engine/driver/driver.h"
#include "engine/store/upkeep.h"

#define PROCESSES_IN_BATCH "25"
#define ROWS_IN_BATCH "250"

struct pruning {
    struct engine *engine;
    char *seconds;
    size_t outstanding;
    struct pruned pruned;
    pruned_fn *done;
    void *arg;
};

void upkeep_count_attention(struct engine *engine, rows_fn *done, void *arg)
{
    STORE_QUERY(engine->store, STORE_SCAN, done, arg, count_attention, engine->node);
}

static void finish(struct pruning *pruning, const struct error *err)
{
    pruning->pruned.more = pruning->pruned.more || pruning->pruned.processes > 0;
    pruning->done(pruning->arg, pruning->pruned, err);
    free(pruning->seconds);
    free(pruning);
}

static void on_deleted(struct engine *engine, void *arg, const struct change *change)
{
    struct pruning *pruning = arg;

    (void)engine;
    pruning->pruned.processes += change && change->deleted;
    if (--pruning->outstanding == 0)
        finish(pruning, NULL);
}

/* They go through the driver, so that its cache, the feed and whoever keeps their files all hear of it. */
static void on_expired(void *arg, json_t *rows, const struct error *err)
{
    struct pruning *pruning = arg;

    pruning->outstanding = json_array_size(rows);
    if (pruning->outstanding == 0) {
        finish(pruning, err);
        return;
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        driver_post(pruning->engine, json_get_text(json_array_get(rows, i), "id"),
                    &(struct process_event){.type = EVENT_REQUEST, .verb = VERB_DELETE}, on_deleted, pruning);
}

static void on_unowned_pruned(void *arg, json_t *rows, const struct error *err)
{
    struct pruning *pruning = arg;
    struct engine *engine = pruning->engine;

    if (err) {
        finish(pruning, err);
        return;
    }
    pruning->pruned.processes = (size_t)json_get_integer(json_array_get(rows, 0), "processes");
    pruning->pruned.more = json_get_integer(json_array_get(rows, 0), "rows") > 0;
    STORE_QUERY(engine->store, STORE_SCAN, on_expired, pruning, select_expired, engine->node, pruning->seconds,
                PROCESSES_IN_BATCH);
}

void upkeep_prune(struct engine *engine, int64_t keep_ms, pruned_fn *done, void *arg)
{
    struct pruning *pruning = NEW(struct pruning);

    *pruning = (struct pruning){
        .engine = engine, .seconds = xasprintf("%.3f", (double)keep_ms / SECOND_MS), .done = done, .arg = arg};
    STORE_QUERY(engine->store, STORE_SCAN, on_unowned_pruned, pruning, prune_unowned, pruning->seconds, ROWS_IN_BATCH);
}

void upkeep_find_deleted(struct engine *engine, const json_t *process_ids, rows_fn *done, void *arg)
{
    AUTO_FREE char *ids = json_to_text(process_ids);

    STORE_QUERY(engine->store, STORE_SCAN, done, arg, select_deleted, ids);
}

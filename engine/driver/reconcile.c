#include "engine/driver/reconcile.h"

#include "engine/driver/driver.h"
#include "engine/driver/rows.h"
#include "engine/driver/works.h"

struct reconciliation {
    struct engine *engine;
    void (*done)(struct engine *engine, const struct error *failure);
    size_t pending; /* the reading itself, and each turn whose fate is not committed yet */
    char after_id[ID_SIZE];
    struct error failure;
};

static void settle_one(void *arg)
{
    struct reconciliation *reconciliation = arg;

    if (--reconciliation->pending > 0)
        return;
    reconciliation->done(reconciliation->engine, reconciliation->failure.code ? &reconciliation->failure : NULL);
    free(reconciliation);
}

static void on_stopped(struct engine *engine, void *arg, const struct change *change)
{
    (void)engine, (void)change;
    settle_one(arg);
}

/* For a turn that is queued, or that only waits for its timer. */
static void reconcile_waiting(struct reconciliation *reconciliation, const struct definition *definition,
                              const struct process *process)
{
    struct engine *engine = reconciliation->engine;
    struct process_event event = {.type = EVENT_STOP};
    const char *evidence = "It was waiting, and nothing of it had started, when the server died.";

    if (engine->claim.behind) {
        event.reason = STOP_RESTORED;
        evidence = "The database was restored, or is behind this node's state directory, so it may already have run.";
    } else if (!definition_survives_restart(definition, process)) {
        event.reason = STOP_RESTART;
    } else {
        return;
    }
    TEXT_COPY(event.turn_id, process->turn.id);
    event.recovery = json_pack("{ss ss}", "evidence", evidence, "done", "Did not start it.");
    reconciliation->pending++;
    driver_post(engine, process->id, &event, on_stopped, reconciliation);
}

static void reconcile_process(struct reconciliation *reconciliation, const struct process *process)
{
    struct engine *engine = reconciliation->engine;
    const struct definition *definition = catalog_for(&engine->catalog, process);
    const struct turn_def *turn = definition_turn(definition, process->turn.name);
    struct lane *lane = lane_wake(engine, process->id);

    /* A child may have been loaded for its parent, and changed, since this page was read. */
    if (!lane->loaded)
        lane_set(lane, process);
    process = &lane->process;
    if (lane->busy)
        fences_reserve(engine->fences, process);
    else
        fences_settle(engine->fences, process->id, process);
    for (size_t i = 0; i < CLAIM_COUNT; i++)
        driver_note_ticket(engine, process->claims[i].ticket);

    if (process->status == PROCESS_ACTIVE && !lane->work) {
        if (!turn) {
            log_warning("%s is unfinished, but its definition %s is not loaded; it is left as it is", process->id,
                        process->definition);
        } else if (turn->work && turn_is_under_way(&process->turn)) {
            reconciliation->pending++;
            works_reconcile(lane, definition, settle_one, reconciliation);
        } else {
            reconcile_waiting(reconciliation, definition, process);
        }
    }
    lane_rest(lane);
}

static void on_page(void *arg, json_t *rows, const struct error *err);

static void read_page(struct reconciliation *reconciliation)
{
    struct engine *engine = reconciliation->engine;

    STORE_QUERY(engine->store, STORE_SCAN, on_page, reconciliation, select_unfinished, engine->node,
                reconciliation->after_id, "200");
}

static void on_page(void *arg, json_t *rows, const struct error *err)
{
    struct reconciliation *reconciliation = arg;
    struct engine *engine = reconciliation->engine;
    AUTO(process_clear) struct process process = {0};

    if (err && engine->phase == PHASE_RECONCILING)
        error_set(&reconciliation->failure, err->code, "cannot read the unfinished work: %s", err->message);
    if (json_array_size(rows) == 0 || engine->phase != PHASE_RECONCILING) {
        if (engine->claim.outage_ms > engine->options.stale_after_ms)
            driver_expire_queues(engine);
        settle_one(reconciliation);
        return;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        process_from_row(&process, json_array_get(rows, i));
        reconcile_process(reconciliation, &process);
    }
    TEXT_COPY(reconciliation->after_id, process.id);
    read_page(reconciliation);
}

void reconcile_start(struct engine *engine, void (*done)(struct engine *engine, const struct error *failure))
{
    struct reconciliation *reconciliation = NEW(struct reconciliation);

    reconciliation->engine = engine;
    reconciliation->done = done;
    reconciliation->pending = 1;
    if (engine->claim.behind)
        log_warning("the database does not match what this state directory has seen (a restore, or a new state "
                    "directory): unfinished work will wait for a person");
    read_page(reconciliation);
}

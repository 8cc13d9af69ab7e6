/* A turn that waits for a child process. Nothing is stored for it but the two processes: the parent's
 * `cancelling` is the durable signal to the child, and the child's ending is the parent's receipt. */
#include "engine/driver/driver.h"
#include "engine/driver/works.h"

static const char *child_id(const struct work *work)
{
    const char *id = json_get_text(work->process->turn.detail, "childId");

    return id ? id : "";
}

static void abort_child(struct work *work)
{
    struct process_event event = {.type = EVENT_REQUEST, .verb = VERB_ABORT};

    TEXT_COPY(event.actor, work->process->turn.stopped_by);
    driver_post(work->engine, child_id(work), &event, NULL, NULL);
}

/* The process whose blocked recovery keeps `process` from stopping, or NULL. */
static const char *blocker_of(const struct process *process)
{
    if (text_equal(process->attention, "recovery"))
        return process->id;
    return process->turn.status == TURN_CANCELLING ? json_get_text(process->turn.recovery, "blockedBy") : NULL;
}

/* The stop now waits for a person. Saying so on the turn lets an abort be answered, on any node. */
static void note_blocker(struct work *work, const char *blocker)
{
    struct process_event event = {.type = EVENT_NOTE};

    if (text_equal(json_get_text(work->process->turn.recovery, "blockedBy"), blocker))
        return;
    TEXT_COPY(event.turn_id, work->turn_id);
    event.recovery =
        json_pack("{so ss ss}", "evidence", json_textf("The recovery of %s, below it, is blocked.", blocker), "done",
                  "Left it stopping. That goes on once the recovery is resolved.", "blockedBy", blocker);
    driver_post(work->engine, work->process_id, &event, NULL, NULL);
}

json_t *child_report(const char *id, const struct process *child)
{
    return json_pack("{ss ss sO* so*}", "processId", id, "status",
                     process_status_names[child ? child->status : PROCESS_ABORTED], "state",
                     child ? child->state : NULL, "endedAt", child ? json_time(child->turn.ended_ms) : NULL);
}

/* `child` is NULL if it was deleted. */
static void observe(struct engine *engine, const char *parent_turn_id, const struct process *child)
{
    struct work *work = table_get(&engine->works, parent_turn_id);

    if (!work)
        return;
    if (!child || process_has_ended(child))
        work_finish(work, child_report(child_id(work), child));
    /* Ending it frees its fence, and leaves the failure to the parent's graph. */
    else if (child->status == PROCESS_ERROR)
        abort_child(work);
    else if (work->process->turn.status == TURN_CANCELLING && blocker_of(child))
        note_blocker(work, blocker_of(child));
    /* A child refuses an abort while its recovery is blocked, so each change gets another try. */
    else if (work->process->turn.status == TURN_CANCELLING && child->turn.status != TURN_CANCELLING)
        abort_child(work);
}

static void on_change(void *arg, const struct change *change)
{
    if (change->process.parent_turn_id[0])
        observe(arg, change->process.parent_turn_id, change->deleted ? NULL : &change->process);
}

static void on_looked(struct engine *engine, void *arg, const struct change *change)
{
    AUTO_FREE char *parent_turn_id = arg;

    if (engine->phase != PHASE_STOPPED)
        observe(engine, parent_turn_id, change ? &change->process : NULL);
}

/* An event for no turn changes nothing, but it loads the child, through any outage. */
static void look(struct work *work)
{
    driver_post(work->engine, child_id(work), &(struct process_event){.type = EVENT_NOTE, .turn_id = "none"}, on_looked,
                xstrdup(work->turn_id));
}

static bool prepare(struct work *work, struct error *err)
{
    if (!child_id(work)[0])
        return error_set(err, ERROR_INTERNAL, "the turn launched no child");
    work->data = xstrdup(child_id(work));
    return true;
}

static enum work_finding inspect(struct work *work)
{
    /* With the database behind, the engine stops this turn, and stopping looks at the child. */
    if (!work->engine->claim.behind)
        look(work);
    return WORK_FOUND_RUNNING;
}

static void release(struct work *work, enum work_release how)
{
    /* The child was committed with the turn, so it exists even if this work never started. */
    if (how == WORK_DISCARDED && lanes_peek(work->engine, work->data))
        driver_post(work->engine, work->data, &(struct process_event){.type = EVENT_REQUEST, .verb = VERB_ABORT}, NULL,
                    NULL);
    free(work->data);
}

const struct work_def child_work = {
    .prepare = prepare, .start = look, .stop = look, .inspect = inspect, .release = release};

void child_work_init(struct engine *engine)
{
    engine_watch(engine, on_change, engine);
}

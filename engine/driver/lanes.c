#include "engine/driver/lanes.h"

#define CACHE_MAX_BYTES (6 * MIB)

struct lanes {
    struct table by_id;
    TAILQ_HEAD(, lane) idle; /* least recently used first */
    size_t idle_bytes;
};

void lanes_init(struct engine *engine)
{
    engine->lanes = NEW(struct lanes);
    TAILQ_INIT(&engine->lanes->idle);
}

static void free_lane(void *arg)
{
    struct lane *lane = arg;

    process_clear(&lane->process);
    free(lane);
}

void lanes_free(struct engine *engine)
{
    table_clear(&engine->lanes->by_id, free_lane);
    free(engine->lanes);
}

static void leave_cache(struct lanes *lanes, struct lane *lane)
{
    TAILQ_REMOVE(&lanes->idle, lane, idle_link);
    lanes->idle_bytes -= lane->weight;
    lane->idle = false;
}

struct lane *lane_wake(struct engine *engine, const char *process_id)
{
    struct lane *lane = table_get(&engine->lanes->by_id, process_id);

    if (!lane) {
        lane = NEW(struct lane);
        lane->engine = engine;
        TEXT_COPY(lane->id, process_id);
        TAILQ_INIT(&lane->jobs);
        table_put(&engine->lanes->by_id, lane->id, lane);
    }
    if (lane->idle)
        leave_cache(engine->lanes, lane);
    return lane;
}

void lane_set(struct lane *lane, const struct process *process)
{
    lane->loaded = true;
    lane->exists = process != NULL;
    if (process)
        process_copy(&lane->process, process);
    else
        process_clear(&lane->process);
}

/* About what jansson allocates for the value. */
static size_t json_weight(json_t *value)
{
    size_t weight = value ? 96 + json_string_length(value) : 0;
    const char *key = NULL;
    json_t *member = NULL;

    json_object_foreach (value, key, member)
        weight += 64 + json_weight(member);
    for (size_t i = 0; i < json_array_size(value); i++)
        weight += json_weight(json_array_get(value, i));
    return weight;
}

static size_t lane_weight(const struct lane *lane)
{
    const struct process *process = &lane->process;

    return sizeof(*lane) + json_weight(process->params) + json_weight(process->state) + json_weight(process->memo) +
           json_weight(process->turn.input) + json_weight(process->turn.memo) + json_weight(process->turn.detail);
}

void lane_rest(struct lane *lane)
{
    struct lanes *lanes = lane->engine->lanes;

    if (lane->idle || lane->busy || lane->runnable || lane->work || !TAILQ_EMPTY(&lane->jobs))
        return;
    /* Only this node's own processes can be cached, since only it writes them. */
    if (!lane->loaded || !lane->exists || !text_equal(lane->process.node, lane->engine->node)) {
        free_lane(table_remove(&lanes->by_id, lane->id));
        return;
    }
    lane->idle = true;
    lane->weight = lane_weight(lane);
    lanes->idle_bytes += lane->weight;
    TAILQ_INSERT_TAIL(&lanes->idle, lane, idle_link);

    for (struct lane *oldest = TAILQ_FIRST(&lanes->idle), *next = NULL;
         oldest != lane && lanes->idle_bytes > CACHE_MAX_BYTES; oldest = next) {
        next = TAILQ_NEXT(oldest, idle_link);
        leave_cache(lanes, oldest);
        free_lane(table_remove(&lanes->by_id, oldest->id));
    }
}

const struct process *lanes_peek(const struct engine *engine, const char *process_id)
{
    const struct lane *lane = table_get(&engine->lanes->by_id, process_id);

    return lane && lane->loaded && lane->exists && text_equal(lane->process.node, engine->node) ? &lane->process : NULL;
}

struct lane **lanes_all(const struct engine *engine)
{
    return (struct lane **)table_values(&engine->lanes->by_id);
}

/* A read or a write that fails is repeated until it works. Each write holds whole values, so one
 * whose outcome is unknown does no harm. */
#include "extensions/chat/ledger.h"

#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/base/loop.h"
#include "engine/base/text.h"
#include "engine/engine.h"
#include "engine/records.h"

enum { PAGE_RECORDS = 500 };

struct ledger {
    struct engine *engine;
    char space[NAME_SIZE];
    void (*settled)(void *arg);
    void *arg;
    struct timer *timer;

    json_t *tables;
    json_t *unwritten; /* by "table/id"; JSON null deletes */
    json_t *writing;
    json_t *before; /* between begin and end: [table, id, the value that was there] */
    char *loaded_to;
    bool loaded;
    bool busy; /* the store owes a callback */
    bool closed;
};

static void free_ledger(struct ledger *ledger)
{
    json_decref(ledger->tables);
    json_decref(ledger->unwritten);
    json_decref(ledger->writing);
    free(ledger->loaded_to);
    free(ledger);
}

static void place(struct ledger *ledger, const char *table, const char *id, json_t *value)
{
    if (!ledger_table(ledger, table))
        json_put(ledger->tables, table, json_object());
    if (value)
        json_put(ledger_table(ledger, table), id, value);
    else
        json_object_del(ledger_table(ledger, table), id);
}

static void mark_unwritten(struct ledger *ledger, const char *table, const char *id)
{
    AUTO_FREE char *key = xasprintf("%s/%s", table, id);

    json_put(ledger->unwritten, key, json_incref(ledger_get(ledger, table, id)));
    if (!ledger->busy && !timer_is_set(ledger->timer))
        timer_soon(ledger->timer);
}

/* Returns false if the ledger was closed meanwhile, and is gone now. */
static bool resume(struct ledger *ledger, const struct error *err)
{
    ledger->busy = false;
    if (ledger->closed) {
        free_ledger(ledger);
        return false;
    }
    if (err && engine_is_ready(ledger->engine))
        log_warning("%s: cannot reach its records, and will try again: %s", ledger->space, err->message);
    timer_set(ledger->timer, err ? SECOND_MS : 0);
    return true;
}

static void on_read(void *arg, json_t *rows, const struct error *err)
{
    struct ledger *ledger = arg;

    if (!resume(ledger, err) || err)
        return;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *key = json_get_text(row, "key");
        AUTO_FREE char *table = xstrndup(key, strcspn(key, "/"));

        if (key[strlen(table)])
            place(ledger, table, key + strlen(table) + 1, json_incref(json_get(row, "value")));
        free(ledger->loaded_to);
        ledger->loaded_to = xstrdup(key);
    }
    ledger->loaded = json_array_size(rows) < PAGE_RECORDS;
}

static void on_written(void *arg, const struct error *err)
{
    struct ledger *ledger = arg;

    if (!resume(ledger, err))
        return;
    if (err)
        json_object_update_missing(ledger->unwritten, ledger->writing);
    json_object_clear(ledger->writing);
}

static void write_changes(struct ledger *ledger)
{
    AUTO_JSON *records = NULL;
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (ledger->unwritten, key, value)
        records_add(&records, ledger->space, key, json_is_null(value) ? NULL : json_incref(value));
    json_object_update(ledger->writing, ledger->unwritten);
    json_object_clear(ledger->unwritten);
    records_write(ledger->engine, records, on_written, ledger);
}

static void on_timer(void *arg)
{
    struct ledger *ledger = arg;

    if (ledger_is_settled(ledger)) {
        ledger->settled(ledger->arg);
        return;
    }
    ledger->busy = true;
    if (ledger->loaded)
        write_changes(ledger);
    else
        records_read(ledger->engine, ledger->space, NULL, ledger->loaded_to, PAGE_RECORDS, on_read, ledger);
}

struct ledger *ledger_open(struct engine *engine, const char *space, void (*settled)(void *arg), void *arg)
{
    struct ledger *ledger = NEW(struct ledger);

    *ledger = (struct ledger){.engine = engine,
                              .settled = settled,
                              .arg = arg,
                              .timer = timer_new(engine_base(engine), on_timer, ledger),
                              .tables = json_object(),
                              .unwritten = json_object(),
                              .writing = json_object()};
    TEXT_COPY(ledger->space, space);
    timer_soon(ledger->timer);
    return ledger;
}

void ledger_close(struct ledger *ledger)
{
    timer_free(ledger->timer);
    ledger->closed = true;
    if (!ledger->busy)
        free_ledger(ledger);
}

bool ledger_is_settled(const struct ledger *ledger)
{
    return ledger->loaded && !ledger->busy && json_object_size(ledger->unwritten) == 0;
}

json_t *ledger_table(const struct ledger *ledger, const char *table)
{
    return json_get(ledger->tables, table);
}

json_t *ledger_get(const struct ledger *ledger, const char *table, const char *id)
{
    return id ? json_get(ledger_table(ledger, table), id) : NULL;
}

void ledger_put(struct ledger *ledger, const char *table, const char *id, json_t *value)
{
    json_t *old = ledger_get(ledger, table, id);
    /* The caller's text may belong to the value that goes. */
    AUTO_FREE char *own_id = xstrdup(id);

    if (old == value || json_equal(old, value)) {
        json_decref(value);
        return;
    }
    if (ledger->before)
        json_push(ledger->before, json_pack("[s s O?]", table, own_id, old));
    place(ledger, table, own_id, value);
    if (!ledger->before)
        mark_unwritten(ledger, table, own_id);
}

void ledger_set(struct ledger *ledger, const char *table, const char *id, const char *member, json_t *value)
{
    json_t *record = json_incref(ledger_get(ledger, table, id));

    if (!record) {
        json_decref(value);
        return;
    }
    json_put_copy(&record, member, value);
    ledger_put(ledger, table, id, record);
}

void ledger_begin(struct ledger *ledger)
{
    ledger->before = json_array();
}

void ledger_end(struct ledger *ledger, bool keep)
{
    AUTO_JSON *before = ledger->before;

    ledger->before = NULL;
    for (size_t i = json_array_size(before); i-- > 0;) {
        const json_t *change = json_array_get(before, i);
        const char *table = json_string_value(json_array_get(change, 0));
        const char *id = json_string_value(json_array_get(change, 1));
        json_t *old = json_array_get(change, 2);

        if (keep)
            mark_unwritten(ledger, table, id);
        else
            place(ledger, table, id, json_is_null(old) ? NULL : json_incref(old));
    }
}

#include "engine/driver/rows.h"

#include "engine/base/clock.h"

/* Rows are written as text, since building them as objects first costs more than all the rest of a
 * decision. Absent members are read as NULL, so empty ones are left out. */
static void put_key(struct buffer *row, const char *key)
{
    buffer_add_text(row, row->data[row->length - 1] == '{' ? "\"" : ",\"");
    buffer_add_text(row, key);
    buffer_add_text(row, "\":");
}

static void put_text(struct buffer *row, const char *key, const char *text)
{
    AUTO_BUFFER clean = {0};

    if (!text[0])
        return;
    if (!utf8_is_clean(text, strlen(text))) {
        utf8_add_clean(&clean, text, strlen(text));
        text = clean.data;
    }
    put_key(row, key);
    json_write_text(row, text, strlen(text));
}

static void put_value(struct buffer *row, const char *key, const json_t *value)
{
    if (!value)
        return;
    put_key(row, key);
    json_write(row, value);
}

static void put_integer(struct buffer *row, const char *key, int64_t value)
{
    put_key(row, key);
    json_write_integer(row, value);
}

static void put_time(struct buffer *row, const char *key, int64_t at_ms)
{
    char text[TIME_TEXT_SIZE];

    if (at_ms)
        put_text(row, key, time_format(at_ms, text));
}

static const char *const claim_keys[CLAIM_COUNT] = {[CLAIM_FENCE] = "fence", [CLAIM_POOL] = "pool"};

static void put_claims(struct buffer *row, const struct process *process)
{
    if (!process->claims[CLAIM_FENCE].fence[0] && !process->claims[CLAIM_POOL].fence[0])
        return;
    put_key(row, "claims");
    buffer_add_char(row, '{');
    for (size_t i = 0; i < CLAIM_COUNT; i++) {
        const struct claim *claim = &process->claims[i];

        if (!claim->fence[0])
            continue;
        put_key(row, claim_keys[i]);
        buffer_add_char(row, '{');
        put_text(row, "name", claim->fence);
        put_value(row, "held", json_boolean(claim->held));
        put_value(row, "exclusive", json_boolean(claim->exclusive));
        put_value(row, "untilEnd", json_boolean(claim->until_end));
        put_integer(row, "ticket", claim->ticket);
        put_time(row, "blockedSince", claim->blocked_since_ms);
        buffer_add_char(row, '}');
    }
    buffer_add_char(row, '}');
}

static void write_process(struct buffer *row, const struct process *process)
{
    buffer_add_char(row, '{');
    put_text(row, "id", process->id);
    put_text(row, "definition", process->definition);
    put_text(row, "revision", process->revision);
    put_text(row, "title", process->title);
    put_text(row, "node", process->node);
    put_text(row, "status", process_status_names[process->status]);
    put_text(row, "attention", process->attention);
    put_text(row, "creator", process->creator);
    put_text(row, "owner", process->owner);
    put_text(row, "scope", process->scope);
    put_value(row, "archived", json_boolean(process->archived));
    put_value(row, "unattended", json_boolean(process->unattended));
    put_text(row, "parent_id", process->parent_id);
    put_text(row, "parent_turn_id", process->parent_turn_id);
    put_text(row, "turn_id", process->turn.id);
    put_text(row, "turn_name", process->turn.name);
    put_text(row, "turn_status", turn_status_names[process->turn.status]);
    put_value(row, "params", process->params);
    put_value(row, "state", process->state);
    put_value(row, "memo", process->memo);
    put_claims(row, process);
    put_time(row, "timer_at", process->timer_ms);
    put_integer(row, "last_seq", process->last_seq);
    put_integer(row, "version", process->version);
    put_time(row, "created_at", process->created_ms);
    put_time(row, "updated_at", process->updated_ms);
    buffer_add_char(row, '}');
}

static void write_turn(struct buffer *row, const char *process_id, const struct turn *turn)
{
    buffer_add_char(row, '{');
    put_text(row, "id", turn->id);
    put_text(row, "process_id", process_id);
    put_integer(row, "ordinal", turn->ordinal);
    put_text(row, "name", turn->name);
    put_text(row, "kind", turn_kind_names[turn->kind]);
    put_text(row, "status", turn_status_names[turn->status]);
    put_text(row, "outcome", turn->outcome);
    put_text(row, "next_turn_id", turn->next_turn_id);
    put_text(row, "actor", turn->actor);
    put_text(row, "stop_reason", stop_reason_names[turn->stop_reason]);
    put_text(row, "stopped_by", turn->stopped_by);
    put_value(row, "input", turn->input);
    put_value(row, "memo", turn->memo);
    put_value(row, "detail", turn->detail);
    put_value(row, "recovery", turn->recovery);
    put_time(row, "started_at", turn->started_ms);
    put_time(row, "ended_at", turn->ended_ms);
    buffer_add_char(row, '}');
}

static void write_event(struct buffer *row, const char *process_id, const struct history_entry *entry)
{
    buffer_add_char(row, '{');
    put_text(row, "process_id", process_id);
    put_integer(row, "seq", entry->seq);
    put_text(row, "type", entry->type);
    put_text(row, "turn_id", entry->turn_id);
    put_text(row, "actor", entry->actor);
    put_time(row, "at", entry->at_ms);
    buffer_add_char(row, '}');
}

void rows_add_change(struct store_write *write, const struct change *change)
{
    const struct process *process = &change->process;

    /* A deletion writes the row first too, which is what checks its version. */
    write_process(store_write_row(write, TABLE_PROCESSES), process);
    if (change->deleted) {
        store_write_add(write, TABLE_DELETIONS, json_pack("{ss}", "id", process->id));
        return;
    }
    for (size_t i = 0; i < change->left_count; i++)
        write_turn(store_write_row(write, TABLE_TURNS), process->id, &change->left[i]);
    write_turn(store_write_row(write, TABLE_TURNS), process->id, &process->turn);
    for (size_t i = 0; i < change->history_count; i++)
        write_event(store_write_row(write, TABLE_EVENTS), process->id, &change->history[i]);
}

static int read_name(const json_t *row, const char *key, const char *const *names)
{
    int index = text_index(names, json_get_text(row, key));

    return index < 0 ? 0 : index;
}

void turn_from_row(struct turn *out, const json_t *row)
{
    turn_clear(out);
    TEXT_COPY(out->id, json_get_text(row, "id"));
    TEXT_COPY(out->name, json_get_text(row, "name"));
    out->ordinal = json_get_integer(row, "ordinal");
    out->kind = (enum turn_kind)read_name(row, "kind", turn_kind_names);
    out->status = (enum turn_status)read_name(row, "status", turn_status_names);
    TEXT_COPY(out->outcome, json_get_text(row, "outcome"));
    TEXT_COPY(out->next_turn_id, json_get_text(row, "next_turn_id"));
    TEXT_COPY(out->actor, json_get_text(row, "actor"));
    out->stop_reason = (enum stop_reason)read_name(row, "stop_reason", stop_reason_names);
    TEXT_COPY(out->stopped_by, json_get_text(row, "stopped_by"));
    out->started_ms = json_get_time(row, "started_at");
    out->ended_ms = json_get_time(row, "ended_at");
    out->input = json_incref(json_get(row, "input"));
    out->memo = json_incref(json_get(row, "memo"));
    out->detail = json_incref(json_get(row, "detail"));
    out->recovery = json_incref(json_get(row, "recovery"));
}

static void claim_from_row(struct claim *out, const json_t *row)
{
    TEXT_COPY(out->fence, json_get_text(row, "name"));
    out->held = json_get_boolean(row, "held");
    out->exclusive = json_get_boolean(row, "exclusive");
    out->until_end = json_get_boolean(row, "untilEnd");
    out->ticket = json_get_integer(row, "ticket");
    out->blocked_since_ms = json_get_time(row, "blockedSince");
}

void process_from_row(struct process *out, const json_t *row)
{
    const json_t *stored = json_get(row, "process");

    process_clear(out);
    TEXT_COPY(out->id, json_get_text(stored, "id"));
    TEXT_COPY(out->definition, json_get_text(stored, "definition"));
    TEXT_COPY(out->revision, json_get_text(stored, "revision"));
    TEXT_COPY(out->title, json_get_text(stored, "title"));
    TEXT_COPY(out->node, json_get_text(stored, "node"));
    out->status = (enum process_status)read_name(stored, "status", process_status_names);
    TEXT_COPY(out->attention, json_get_text(stored, "attention"));
    TEXT_COPY(out->creator, json_get_text(stored, "creator"));
    TEXT_COPY(out->owner, json_get_text(stored, "owner"));
    TEXT_COPY(out->scope, json_get_text(stored, "scope"));
    out->archived = json_get_boolean(stored, "archived");
    out->unattended = json_get_boolean(stored, "unattended");
    TEXT_COPY(out->parent_id, json_get_text(stored, "parent_id"));
    TEXT_COPY(out->parent_turn_id, json_get_text(stored, "parent_turn_id"));
    out->params = json_incref(json_get(stored, "params"));
    out->state = json_incref(json_get(stored, "state"));
    out->memo = json_incref(json_get(stored, "memo"));
    for (size_t i = 0; i < CLAIM_COUNT; i++)
        claim_from_row(&out->claims[i], json_get(json_get(stored, "claims"), claim_keys[i]));
    out->timer_ms = json_get_time(stored, "timer_at");
    out->last_seq = json_get_integer(stored, "last_seq");
    out->version = json_get_integer(stored, "version");
    out->created_ms = json_get_time(stored, "created_at");
    out->updated_ms = json_get_time(stored, "updated_at");

    turn_from_row(&out->turn, json_get(row, "turn"));
    TEXT_COPY(out->turn.id, json_get_text(stored, "turn_id"));
    TEXT_COPY(out->turn.name, json_get_text(stored, "turn_name"));
    out->turn.status = (enum turn_status)read_name(stored, "turn_status", turn_status_names);
}

#include "extensions/client/turn.h"

#include "engine/base/text.h"

const char *const turn_ending_names[] = {
    [ENDING_NONE] = "pending",        [ENDING_DONE] = "done",           [ENDING_EXITED] = "exited",
    [ENDING_SIGNALLED] = "signalled", [ENDING_TIMED_OUT] = "timed_out", [ENDING_CANCELLED] = "cancelled",
    [ENDING_DENIED] = "denied",       [ENDING_EXPIRED] = "expired",     [ENDING_NEVER_STARTED] = "never_started",
    [ENDING_FAILED] = "failed",       [ENDING_UNKNOWN] = "unknown",
};

static bool member_is_one_of(const json_t *object, const char *key, const char *const *values)
{
    return text_index(values, json_get_text(object, key)) >= 0;
}

bool turn_view_has_ended(const json_t *turn)
{
    return json_get(turn, "endedAt") != NULL;
}

bool turn_view_is_approval(const json_t *turn)
{
    return json_get(turn, "request") && text_equal(json_get_text(turn, "kind"), "human");
}

bool turn_view_is_notable(const json_t *turn)
{
    return json_get(turn, "summary") || json_get(turn, "request") || json_get(turn, "question") ||
           json_get(turn, "error") || json_get_boolean(turn, "hasOutput");
}

bool turn_view_is_resting(const json_t *turn)
{
    return text_equal(json_get_text(turn, "status"), "waiting") && !json_get(turn, "request") &&
           !json_get(turn, "question") && !json_get(turn, "childId") &&
           text_equal(json_get_text(turn, "kind"), "human");
}

static bool was_stopped_by_someone(const json_t *turn)
{
    return member_is_one_of(turn, "stopReason", STRINGS("cancel", "abort")) ||
           text_equal(json_get_text(turn, "status"), "superseded");
}

/* A runbook's turn fails, with no outcome, when its graph has no edge for a result that is well known.
 * So the result decides, and the outcome only helps. */
static enum turn_ending command_ending(const json_t *turn, const json_t *result)
{
    const json_t *started = json_get(result, "started");
    bool took_no_edge = text_equal(json_get_text(turn, "status"), "failed");
    bool was_stopped = json_get(result, "message") && json_get(turn, "stopReason");

    if (json_is_false(started))
        return was_stopped_by_someone(turn) ? ENDING_CANCELLED : ENDING_NEVER_STARTED;
    if (!started || json_get(result, "reason") || member_is_one_of(turn, "outcome", STRINGS("unproven", "unknown")) ||
        (took_no_edge && text_equal(json_get_text(turn, "stopReason"), "restart")))
        return ENDING_UNKNOWN;
    if (json_get_boolean(result, "cancelled"))
        return ENDING_CANCELLED;
    if (json_get_boolean(result, "timedOut"))
        return ENDING_TIMED_OUT;
    if (json_get(result, "signal"))
        return ENDING_SIGNALLED;
    /* A command that catches the server's SIGTERM and exits with 0 has not succeeded. */
    if (text_equal(json_get_text(turn, "outcome"), "runner_error") || (took_no_edge && was_stopped))
        return ENDING_CANCELLED;
    return json_get(result, "exitCode") ? ENDING_EXITED : ENDING_UNKNOWN;
}

enum turn_ending turn_view_ending(const json_t *turn)
{
    const json_t *result = json_get(turn, "result");
    const char *outcome = json_get_text(turn, "outcome");
    bool runs_command = json_get_boolean(turn, "hasOutput");

    if (!turn_view_has_ended(turn))
        return ENDING_NONE;
    /* A blocked recovery is a human turn that repeats its command's result. */
    if (json_object_get(result, "started") && !text_equal(json_get_text(turn, "kind"), "human"))
        return command_ending(turn, result);
    if (text_equal(outcome, "deny"))
        return ENDING_DENIED;
    if (text_equal(outcome, "expired"))
        return ENDING_EXPIRED;
    if (text_equal(outcome, "unproven"))
        return ENDING_UNKNOWN;
    if (text_equal(outcome, "cancelled") || (was_stopped_by_someone(turn) && !text_equal(outcome, "applied")))
        return ENDING_CANCELLED;
    if (runs_command)
        return ENDING_UNKNOWN;
    return !outcome || text_index(STRINGS("rejected", "failure", "unavailable"), outcome) >= 0 ? ENDING_FAILED
                                                                                               : ENDING_DONE;
}

const char *turn_view_explanation(const json_t *turn)
{
    const char *candidates[] = {json_get_text(json_get(turn, "decision"), "note"),
                                json_get_text(json_get(turn, "result"), "message"), json_get_text(turn, "error")};

    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (text_or_null(candidates[i]))
            return candidates[i];
    return NULL;
}

char *turn_view_approvers(const json_t *turn)
{
    const json_t *approvers = json_get(json_get(turn, "request"), "approvers");
    AUTO_BUFFER names = {0};

    for (size_t i = 0; i < json_array_size(approvers); i++)
        if (json_is_string(json_array_get(approvers, i)))
            buffer_join(&names, i + 1 < json_array_size(approvers) ? ", " : " or ",
                        json_string_value(json_array_get(approvers, i)));
    return names.length ? buffer_release(&names) : xstrdup("the process's owner");
}

const json_t *process_view_action(const json_t *process, const char *id)
{
    const json_t *actions = json_get(process, "actions");

    for (size_t i = 0; i < json_array_size(actions); i++)
        if (text_equal(json_get_text(json_array_get(actions, i), "id"), id))
            return json_array_get(actions, i);
    return NULL;
}

static json_t *read_one(struct client *client, const char *process_id, const char *order, struct error *err)
{
    AUTO_JSON *page = client_get(client, err, "/processes/%s/turns?order=%s&limit=1", process_id, order);
    json_t *turn = json_array_get(json_get(page, "items"), 0);

    if (page && !turn)
        error_set(err, ERROR_NOT_FOUND, "the process %s has no turns", process_id);
    return json_incref(turn);
}

json_t *turn_read_first(struct client *client, const char *process_id, struct error *err)
{
    return read_one(client, process_id, "asc", err);
}

json_t *turn_read_latest(struct client *client, const char *process_id, struct error *err)
{
    return read_one(client, process_id, "desc", err);
}

static bool replace(json_t **turn, json_t *newer)
{
    if (!newer)
        return false;
    json_decref(*turn);
    *turn = newer;
    return true;
}

bool turn_refresh(struct client *client, json_t **turn, double seconds, struct error *err)
{
    AUTO_FREE char *wait = xasprintf("%.3f", seconds);

    return replace(turn, client_get(client, err, "/turns/%s?wait=%s", json_get_text(*turn, "id"), wait));
}

bool turn_advance(struct client *client, json_t **turn, struct error *err)
{
    return replace(turn, client_get(client, err, "/turns/%s", json_get_text(*turn, "nextTurnId")));
}

bool turn_cancel(struct client *client, const json_t *turn, struct error *err)
{
    AUTO_JSON *body = json_pack("{so}", "turnId", json_text(json_get_text(turn, "id")));
    AUTO_JSON *reply = client_post(client, body, err, "/processes/%s/cancel", json_get_text(turn, "processId"));

    return reply != NULL;
}

/* Retiring a dead node. Its processes never move, so they end, and what they were doing stays unknown. */
#include "engine/admission/verbs.h"
#include "engine/store/nodes.h"

static void end_some(struct call *call);

static void on_ended(void *arg, json_t *rows, const struct error *err)
{
    struct call *call = arg;
    int64_t ended = json_get_integer(json_array_get(rows, 0), "ended");

    if (err && err->code == ERROR_CONFLICT) {
        call_fail(call, ERROR_ACTION_UNAVAILABLE, "the node '%s' is up; only one that is down can be retired",
                  call->target);
    } else if (err && err->code == ERROR_NODE_UNAVAILABLE) {
        call_fail(call, ERROR_NOT_FOUND, "there is no node '%s'; `turnout nodes` lists them", call->target);
    } else if (call_read_failed(call, err)) {
        return;
    } else if (ended > 0) {
        json_put(call->scratch, "endedProcesses",
                 json_integer(json_get_integer(call->scratch, "endedProcesses") + ended));
        end_some(call);
    } else {
        call_answer(call, json_incref(call->scratch));
    }
}

/* A batch at a time, each under the node's lock. Asking again finishes a retirement that was interrupted. */
static void end_some(struct call *call)
{
    AUTO_FREE char *message = xasprintf("The node %s was retired, so the result is unknown.", call->target);
    AUTO_JSON *audit = json_array();

    if (call->attempts++ == 0) {
        json_push(audit, call_audit_row(call));
        json_put(json_array_get(audit, 0), "detail", json_pack("{ss}", "node", call->target));
    }
    AUTO_FREE char *audit_text = json_to_text(audit);
    const struct query queries[] = {{&retire_node, {call->target}},
                                    {&write_audit, {audit_text}},
                                    {&end_its_processes, {call->target, call->actor, message}}};
    store_run(call->engine->store, STORE_SCAN, queries, COUNT_OF(queries), on_ended, call);
}

void run_retire_node(struct call *call)
{
    if (!text_is_name(call->target)) {
        call_fail(call, ERROR_NOT_FOUND, "there is no such node; `turnout nodes` lists them");
        return;
    }
    call->scratch = json_pack("{ss si}", "name", call->target, "endedProcesses", 0);
    end_some(call);
}

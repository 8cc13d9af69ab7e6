#include "extensions/mcp/call.h"

#include "engine/base/text.h"
#include "extensions/mcp/catalog.h"
#include "extensions/mcp/report.h"
#include "extensions/mcp/wire.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_MS (5 * SECOND_MS)
/* Past the deadline, reads get this long to come back. A write gets as long past the longest wait. */
#define GRACE_MS (5 * SECOND_MS)
/* How long a call that has started nothing waits for a server that is away. */
#define FIRST_PATIENCE_MS (10 * SECOND_MS)
/* Clients send SIGTERM about two seconds after they close the input. */
#define LEAVING_MS SECOND_MS

static void send_progress(struct tool_call *call)
{
    call->progress_sent_ms = clock_elapsed_ms();
    if (call->progress_token && !call->cancelled)
        wire_notify("notifications/progress",
                    json_pack("{sO sI so}", "progressToken", call->progress_token, "progress",
                              (json_int_t)++call->progress_count, "message", json_text(call->activity)));
}

void tool_call_report(struct tool_call *call, const char *activity)
{
    if (text_equal(call->activity, activity))
        return;
    TEXT_COPY(call->activity, activity);
    send_progress(call);
}

static bool client_has_left(const struct tool_call *call)
{
    return call->input_ended_ms && clock_elapsed_ms() > call->input_ended_ms + LEAVING_MS;
}

double tool_call_seconds_left(const struct tool_call *call)
{
    double left = (double)(call->deadline_ms - clock_elapsed_ms()) / SECOND_MS;

    if (left <= 0 || client_has_left(call))
        return 0;
    return left < CLIENT_WAIT_SECONDS ? left : CLIENT_WAIT_SECONDS;
}

static enum client_order consult(void *arg)
{
    struct tool_call *call = arg;
    int64_t now_ms = clock_elapsed_ms();
    eventfd_t unused = 0;

    eventfd_read(call->wake_fd, &unused);
    if (now_ms - call->progress_sent_ms >= PROGRESS_INTERVAL_MS)
        send_progress(call);
    /* Nobody waits for a cancelled call's answer, so its cancel may outlast a restart of the server. */
    if (call->cancelled && !client_has_left(call))
        return call->cancellation_seen ? CLIENT_GO_ON : CLIENT_STOP_WAITING;
    if (now_ms > call->began_ms + call->options->wait_ms + GRACE_MS)
        return CLIENT_GIVE_UP;
    return now_ms > call->deadline_ms + GRACE_MS || client_has_left(call) ? CLIENT_STOP_WAITING : CLIENT_GO_ON;
}

static bool locate(void *arg, struct client_address *address, struct error *err)
{
    const struct mcp_options *options = ((struct tool_call *)arg)->options;

    return options->locate(options->arg, address, err);
}

static void on_outage(void *call, const char *cause)
{
    (void)cause;
    tool_call_report(call, "Waiting for the Turnout server to come back");
}

const char *tool_call_text(const struct tool_call *call, const char *name)
{
    return json_get_text(call->arguments, name);
}

/* A longer wait than the configured one would run into the client's own timeout, which cancels the turn. */
static void take_deadline(struct tool_call *call)
{
    const json_t *asked = json_get(call->arguments, "waitSeconds");
    double asked_ms = json_number_value(asked) * SECOND_MS;

    if (asked && asked_ms < (double)call->options->wait_ms)
        call->deadline_ms = call->began_ms + (int64_t)asked_ms;
    json_object_del(call->arguments, "waitSeconds");
}

static void *run_call(void *arg)
{
    struct tool_call *call = arg;
    AUTO_JSON *report = NULL;

    if (tool_check_arguments(call->tool, call->arguments, &call->err)) {
        take_deadline(call);
        report = call->tool->run(call);
    }
    if (!report && call->err.code == CLIENT_INTERRUPTED)
        error_set(&call->err, ERROR_NODE_UNAVAILABLE, "the Turnout server did not answer in time; nothing was done");
    json_t *result = report ? tool_result(report) : tool_refusal(&call->err);
    client_close(&call->client);
    /* Before the answer, since the client may use the id or the slot again as soon as it has that. */
    call->finished = true;
    if (call->cancelled)
        json_decref(result);
    else
        wire_reply(call->id, result);
    return NULL;
}

static void release(struct tool_call *call)
{
    if (call->wake_fd >= 0)
        close(call->wake_fd);
    json_decref(call->id);
    json_decref(call->arguments);
    json_decref(call->progress_token);
    free(call);
}

struct tool_call *tool_call_start(const struct mcp_options *options, const struct tool *tool, json_t *id,
                                  const json_t *params, struct error *err)
{
    struct tool_call *call = NEW(struct tool_call);
    json_t *arguments = json_get(params, "arguments");

    call->options = options;
    call->tool = tool;
    call->id = json_incref(id);
    call->arguments = arguments ? json_copy(arguments) : json_object();
    call->progress_token = json_incref(wire_id(json_get(params, "_meta"), "progressToken"));
    call->began_ms = call->progress_sent_ms = clock_elapsed_ms();
    call->deadline_ms = call->began_ms + options->wait_ms;
    call->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    TEXT_COPY(call->activity, "Waiting for the Turnout server");
    call->client = (struct client){.address = options->address,
                                   .surface = "mcp",
                                   .patience_ms = options->wait_ms + 5 * MINUTE_MS,
                                   .first_patience_ms = FIRST_PATIENCE_MS,
                                   .consult = consult,
                                   .wake_fds = {call->wake_fd},
                                   .wake_count = 1,
                                   .locate = locate,
                                   .on_outage = on_outage,
                                   .arg = call};
    int failure = call->wake_fd < 0 ? errno : pthread_create(&call->thread, NULL, run_call, call);
    if (!failure)
        return call;
    error_set(err, ERROR_OVERLOADED, "cannot start the call: %s", strerror(failure));
    release(call);
    return NULL;
}

void tool_call_cancel(struct tool_call *call)
{
    call->cancelled = true;
    eventfd_write(call->wake_fd, 1);
}

void tool_call_hurry(struct tool_call *call)
{
    call->input_ended_ms = clock_elapsed_ms();
}

void tool_call_free(struct tool_call *call)
{
    pthread_join(call->thread, NULL);
    release(call);
}

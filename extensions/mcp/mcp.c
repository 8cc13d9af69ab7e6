#include "extensions/mcp/mcp.h"

#include "engine/base/text.h"
#include "extensions/mcp/catalog.h"
#include "extensions/mcp/report.h"
#include "extensions/mcp/wire.h"
#include "extensions/mcp/work.h"

#include <signal.h>

enum { CALLS_MAX = 64 };

/* Newest first. */
static const char *const protocol_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL};

struct server {
    const struct mcp_options *options;
    struct tool_call *calls[CALLS_MAX];
};

static struct tool_call *find_call(const struct server *server, const json_t *id)
{
    for (size_t i = 0; i < CALLS_MAX; i++)
        if (server->calls[i] && !server->calls[i]->finished && json_equal(server->calls[i]->id, id))
            return server->calls[i];
    return NULL;
}

static struct tool_call **free_slot(struct server *server)
{
    struct tool_call **slot = NULL;

    for (size_t i = 0; i < CALLS_MAX; i++) {
        if (server->calls[i] && server->calls[i]->finished) {
            tool_call_free(server->calls[i]);
            server->calls[i] = NULL;
        }
        if (!server->calls[i])
            slot = &server->calls[i];
    }
    return slot;
}

static void initialize(json_t *id, const json_t *params)
{
    const char *asked = json_get_text(params, "protocolVersion");

    if (!asked) {
        wire_fail(id, RPC_INVALID_PARAMS, "initialize needs a protocolVersion");
        return;
    }
    wire_reply(id, json_pack("{ss s{s{}} s{ss ss ss} ss}", "protocolVersion",
                             text_index(protocol_versions, asked) >= 0 ? asked : protocol_versions[0], "capabilities",
                             "tools", "serverInfo", "name", "turnout", "title", "Turnout", "version", TURNOUT_VERSION,
                             "instructions", tool_instructions));
}

static void call_tool(struct server *server, json_t *id, const json_t *params)
{
    const char *name = json_get_text(params, "name");
    const struct tool *tool = tool_find(name);
    struct error err = {0};

    if (!name || (json_get(params, "arguments") && !json_is_object(json_get(params, "arguments")))) {
        wire_fail(id, RPC_INVALID_PARAMS, "tools/call needs a name, and its arguments as an object");
    } else if (!tool) {
        wire_fail(id, RPC_INVALID_PARAMS, "there is no tool '%s'", name);
    } else {
        struct tool_call **slot = free_slot(server);

        if (slot)
            *slot = tool_call_start(server->options, tool, id, params, &err);
        else
            error_set(&err, ERROR_OVERLOADED, "%d calls are under way already; wait for one of them", CALLS_MAX);
        if (!slot || !*slot)
            wire_reply(id, tool_refusal(&err));
    }
}

static void on_request(struct server *server, json_t *id, const char *method, const json_t *params)
{
    if (find_call(server, id))
        wire_fail(id, RPC_INVALID_REQUEST, "a call with this id is still under way");
    else if (params && !json_is_object(params))
        wire_fail(id, RPC_INVALID_PARAMS, "params must be an object");
    else if (text_equal(method, "initialize"))
        initialize(id, params);
    else if (text_equal(method, "ping"))
        wire_reply(id, json_object());
    else if (text_equal(method, "tools/list") && json_get(params, "cursor"))
        wire_fail(id, RPC_INVALID_PARAMS, "the list of tools has one page, so no cursor is valid");
    else if (text_equal(method, "tools/list"))
        wire_reply(id, json_pack("{so}", "tools", tools_describe()));
    else if (text_equal(method, "tools/call"))
        call_tool(server, id, params);
    else
        wire_fail(id, RPC_METHOD_NOT_FOUND, "there is no method '%s'", method);
}

static void on_notification(struct server *server, const char *method, const json_t *params)
{
    struct tool_call *call = find_call(server, wire_id(params, "requestId"));

    if (call && text_equal(method, "notifications/cancelled"))
        tool_call_cancel(call);
}

static void on_message(void *arg, json_t *message)
{
    const char *method = json_get_text(message, "method");
    json_t *id = wire_id(message, "id");

    /* This server asks nothing, so a response has no request; and answering an error would never end. */
    if (!json_object_get(message, "method") && (json_object_get(message, "result") || json_get(message, "error")))
        return;
    if (!method || !text_equal(json_get_text(message, "jsonrpc"), "2.0"))
        wire_fail(id, RPC_INVALID_REQUEST, "a message must be one object with \"jsonrpc\": \"2.0\" and a method");
    else if (id)
        on_request(arg, id, method, json_get(message, "params"));
    else if (json_object_get(message, "id"))
        wire_fail(NULL, RPC_INVALID_REQUEST, "an id must be a string or an integer");
    else
        on_notification(arg, method, json_get(message, "params"));
}

bool mcp_serve(const struct mcp_options *options, struct error *err)
{
    struct server server = {.options = options};

    signal(SIGPIPE, SIG_IGN);
    bool clean = wire_read(on_message, &server, err);
    for (size_t i = 0; i < CALLS_MAX; i++)
        if (server.calls[i])
            tool_call_hurry(server.calls[i]);
    for (size_t i = 0; i < CALLS_MAX; i++)
        if (server.calls[i])
            tool_call_free(server.calls[i]);
    work_forget_all();
    return clean;
}

#include "extensions/mcp/mcp.h"

#include "engine/base/text.h"
#include "tools/turnout/cli/session.h"

/* Clients usually give up on a call after 60 s. */
#define USUAL_WAIT_MS (45 * SECOND_MS)

static bool locate(const void *location, struct client_address *address, struct error *err)
{
    return location_refresh(location, address, err);
}

static int serve(struct session *session)
{
    const char *wait = session_option(session, "wait");
    struct mcp_options options = {
        .address = session->client.address, .locate = locate, .arg = &session->location, .wait_ms = USUAL_WAIT_MS};

    if (wait && (!duration_parse(wait, &options.wait_ms) || options.wait_ms < SECOND_MS || options.wait_ms > DAY_MS))
        return complain(EXIT_USAGE, "--wait must be a time from 1s to 24h, not '%s'", wait);
    return mcp_serve(&options, &session->err) ? EXIT_SUCCESS : session_fail(session);
}

static int mcp_main(const struct invocation *invocation)
{
    if (!text_or_null(getenv("TURNOUT_TOKEN")))
        return complain(EXIT_USAGE, "mcp needs TURNOUT_TOKEN, and never uses admin.token or your login; give the agent "
                                    "an actor of its own, and a token from `turnout token create ACTOR`");
    return session_run(invocation, serve);
}

const struct command_def mcp_command = {
    .name = "mcp",
    .group = GROUP_RUN,
    .summary = "Serve hosted workspaces to an AI agent over the Model Context Protocol",
    .details = "It speaks on stdin and stdout, and acts with the token in TURNOUT_TOKEN. No tool approves\n"
               "anything, and none reaches the local shell.",
    .options =
        (const struct option_def[]){{"wait", "TIME", "The longest that a call waits before it returns a handle (45s)",
                                     .variable = "TURNOUT_MCP_WAIT"},
                                    URL_OPTION,
                                    STATE_DIR_OPTION,
                                    {0}},
    .run = mcp_main,
};

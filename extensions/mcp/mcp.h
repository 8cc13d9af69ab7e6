/* A Model Context Protocol server on stdin and stdout. It is a client of the HTTP API, whose rules it
 * leaves to the server. The main thread reads messages; each tool call blocks in a thread of its own. */
#pragma once

#include "extensions/client/client.h"

struct mcp_options {
    struct client_address address;
    /* As in `struct client`, but called from several threads. */
    bool (*locate)(const void *arg, struct client_address *address, struct error *err);
    const void *arg;
    int64_t wait_ms; /* the longest that a call waits before it returns a handle */
};

/* Returns at the end of the input, once the calls under way have answered. */
MUST_CHECK bool mcp_serve(const struct mcp_options *options, struct error *err);

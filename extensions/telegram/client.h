/* Calls to the Bot API, on the server's loop. The token is part of every URL, so no URL leaves this
 * file, and it is taken out of whatever an error says. */
#pragma once

#include "engine/base/json.h"

struct bot_client;
struct event_base;

struct bot_call {
    const char *method;
    json_t *parameters; /* stolen */
    int wait_seconds;   /* how long the other side may hold the call */
    const char *file_name;
    const struct buffer *file; /* sent as `document` */
};

/* Borrowed for the length of the callback. */
struct bot_reply {
    int code;              /* 200 on success, the API's error code, or 0 if no answer of the API's came */
    char description[300]; /* of a failure */
    const json_t *result;
    int64_t retry_after_ms;
    int64_t migrated_to;
};

typedef void bot_reply_fn(void *arg, const struct bot_reply *reply);

struct bot_client *bot_client_new(struct event_base *base, const char *api_url, const char *token);
/* Drops the calls under way, without calling back. Not from one of its callbacks. */
void bot_client_free(struct bot_client *client);
size_t bot_client_calls(const struct bot_client *client);
/* Calls back once, in a bounded time and never before it returns. `done` may be NULL. */
void bot_call(struct bot_client *client, struct bot_call call, bot_reply_fn *done, void *arg);
/* Whether the description has that in it, in any case. */
bool bot_reply_says(const struct bot_reply *reply, const char *part);

/* Which server to talk to, and with which token. A stored token goes only to the URL stored with it. */
#pragma once

#include "extensions/client/client.h"
#include "tools/turnout/command.h"

struct location {
    struct client_address address;
    char *state_dir; /* set when the URL came from one */
    const char *given_token;
};

/* With `token` NULL, it is the saved login's or the state directory's. The caller frees `state_dir`. */
MUST_CHECK bool location_find(struct location *location, const struct invocation *invocation, const char *token,
                              struct error *err);
/* Reads the state directory again, if there is one. False while no server is running there. */
MUST_CHECK bool location_refresh(const struct location *location, struct client_address *address, struct error *err);

/* The caller frees it. */
char *login_path(struct error *err);
MUST_CHECK bool login_save(const struct client_address *address, struct error *err);
/* `name` below the folder in an XDG variable, or below `fallback` in the home. NULL with neither. */
char *user_path(const char *variable, const char *fallback, const char *name);
MUST_CHECK bool create_folder_of(const char *path, struct error *err);

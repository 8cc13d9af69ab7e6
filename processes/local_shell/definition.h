/* local_shell_process: a console that runs commands as the server's user, with no sandbox. */
#pragma once

#include "engine/graph/definition.h"

struct local_shell {
    json_t *operators;               /* names, besides admins; or NULL */
    struct directories *directories; /* while the extension runs */
    struct definition definition;
};

/* Its `context` must be set to the `struct local_shell`. */
extern const struct definition local_shell_definition;

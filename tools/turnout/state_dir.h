/* Where a server keeps its files, and where the CLI looks for a server on this machine. */
#pragma once

#include "engine/base/error.h"

/* For the `options` of every command that needs the state directory. */
#define STATE_DIR_OPTION                                                                                               \
    {                                                                                                                  \
        "state-dir", "DIR", "The server's state directory", .variable = "TURNOUT_STATE_DIR"                            \
    }

/* An absolute path, which the caller frees and which need not exist. `given` is the flag or its
 * variable; NULL gives $XDG_STATE_HOME/turnout, or /var/lib/turnout for root. */
char *state_dir_resolve(const char *given, struct error *err);

/* Follows bubblewrap's status lines, which are small JSON objects of numbers. */
#pragma once

#include "processes/command/supervisor/recorder.h"

struct sandbox {
    int pipe; /* -1 once it has ended, and where there is no sandbox */
    struct buffer status;
    bool init_seen;
};

/* Reads what is there, and records the identity of the pid namespace's init. */
void sandbox_read(struct sandbox *sandbox, struct recorder *recorder, pid_t bubblewrap);
/* Bubblewrap reports an exit code only for a command that it could start. */
bool sandbox_ran_command(const struct sandbox *sandbox);

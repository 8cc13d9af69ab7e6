/* Running and awaiting programs, for the steps that come before or without the event loop. */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>

struct account {
    uid_t uid;
    gid_t gid;
};

/* Leaves root for the account. Does nothing if this process is that user already. */
MUST_CHECK bool account_assume(struct account account);

enum { CHILD_FD_COUNT = 4 };

/* What a child calls the folder that it gets as descriptor 3. */
#define CHILD_FOLDER "/proc/self/fd/3"

/* Unlike a subprocess, a child takes descriptors, has no time limit, and may outlive this program. */
struct child {
    const char *const *argv;
    const char *variable;    /* optional: NAME=value, besides a fixed PATH and locale */
    int fds[CHILD_FD_COUNT]; /* become its 0 to 3; a negative one is /dev/null */
    struct account account;
    int death_signal; /* sent to it when this program dies; 0 for none */
};

/* In a session of its own, out of the terminal's reach. Gives its pid, or -1. */
pid_t child_start(const struct child *child, struct error *err);
/* Its exit status, or -1 if a signal ended it. A pending stop is passed on as SIGTERM. */
int child_wait(pid_t pid);
/* Runs it to its end; fds[2] is ignored. An exit status above `worst_status` is an error that quotes its stderr. */
MUST_CHECK bool child_run(struct child child, int worst_status, struct error *err);
/* The last lines that were written to the file from `offset` on, joined into one. The caller frees it. */
char *last_words(int fd, off_t offset);

/* Chores: slow work on a workspace's files, done in a child so that the loop never waits. Under root,
 * the child acts as the workspace's user. It dies with the server. */
#pragma once

#include "processes/workspace/workspace.h"

struct chores;

/* What the child works with: its own copy of the server's memory, as it was at the start. */
struct job_site {
    const struct workspaces *workspaces;
    const struct workspace *workspace; /* NULL keeps the server's own user */
    const char *worktree;              /* an isolated process's working copy, or NULL */
    const char *store;                 /* and Turnout's own git folder for it */
    const json_t *input;
    struct buffer bytes; /* a job may answer with these too */
};

/* Runs in the child, where it may block. Gives an object, or NULL with `err`. */
typedef json_t *job_fn(struct job_site *site, struct error *err);

/* Exactly one of `answer` and `err` is set. ERROR_OUTCOME_UNKNOWN means that the child was killed
 * part-way. Everything is borrowed, but the callback may take the contents of `bytes`. */
typedef void chore_fn(void *arg, json_t *answer, struct buffer *bytes, const struct error *err);

struct chore_options {
    job_fn *job;
    struct job_site site;
    int64_t timeout_ms; /* 0 means 30 s */
    bool accepted;      /* work that is already committed is not refused when many chores run */
};

struct chores *chores_new(void);
/* Kills those that are left, and calls each back with ERROR_NODE_UNAVAILABLE. Takes NULL. */
void chores_free(struct chores *chores);

/* Calls back exactly once, and never before it returns; or else gives NULL with `err`. */
struct chore *chore_start(const struct chore_options *options, chore_fn *done, void *arg, struct error *err);
/* Kills it without calling back. Takes NULL. */
void chore_cancel(struct chore *chore);

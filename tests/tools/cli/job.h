/* The CLI as people and scripts use it: shell text with `turnout` on its PATH, on files or on a terminal. */
#pragma once

#include "tests/support/postgres.h"
#include "tests/support/site.h"

/* Counts its run in `runs`, prints, waits for the file `go`, and prints again. */
#define HELD "'echo ran >> runs; echo early; until [ -e go ]; do sleep 0.02; done; echo late; exit 7'"

/* The site has the local shell, runbooks, and two workspaces in its home. In `own` the owner approves, and in
 * `guarded` only lead. oncall operates both. */
void site_start(void);
/* A path in the home, where both the jobs and their commands run. */
const char *at_home(const char *name);
/* "TURNOUT_TOKEN=…", to put before a command. */
const char *as_actor(const char *actor);
/* The selected turn of the one process that needs attention, once there is one. */
const char *waiting_turn(void);
json_t *newest_process(void);

struct job {
    pid_t pid;
    int status; /* once it has ended */
    const char *output_path;
    const char *errors_path;
    int terminal;
    size_t seen; /* how much of the screen job_expect has passed */
};

struct job job_start(const char *format, ...) PRINTF(1, 2);
struct job job_start_on_terminal(const char *format, ...) PRINTF(1, 2);
int job_wait(struct job *job);
/* On a terminal this is the whole screen so far. */
const char *job_output(struct job *job);
const char *job_errors(const struct job *job);
/* Waits for text that comes after what was expected before. */
void job_expect(struct job *job, const char *text);
void job_type(struct job *job, const char *keys);

/* Runs to its end, checks the exit status, and gives stdout. */
const char *script(int status, const char *format, ...) PRINTF(2, 3);
const char *script_errors(void);
/* It must succeed. The first gives its first line, and the second its parsed output. */
#define script_line(...) first_line(script(0, __VA_ARGS__))
#define script_json(...) parsed(script(0, __VA_ARGS__))
const char *first_line(const char *text);
json_t *parsed(const char *text);

#define assert_lacks(text, part) ck_assert_msg(!strstr((text), (part)), "'%s' is in: %.3000s", (part), (text))

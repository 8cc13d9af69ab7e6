/* Drives local shells on a real server. Bodies are JSON in which ' stands for ". */
#pragma once

#include "tests/support/postgres.h"
#include "tests/support/server.h"

/* A configuration with a fast shell, and `commands` as more members of that section. */
const char *shell_config(const char *commands);
/* Launches with that input, and gives the process's id. */
const char *shell_open(const struct server *server, const char *input);
/* `more` is further members of the input, or "". With `wait`, the reply has the ended turn. */
struct response shell_try(const struct server *server, const char *process, const char *command, const char *more,
                          bool wait);
/* These give the turn: once it has ended, and at once. */
json_t *shell_run(const struct server *server, const char *process, const char *command, const char *more);
json_t *shell_begin(const struct server *server, const char *process, const char *command, const char *more);
json_t *turn_ended(const struct server *server, const json_t *turn);
json_t *process_of(const struct server *server, const json_t *turn);
struct response turn_output(const struct server *server, const json_t *turn, const char *query);
size_t count_entries(const char *folder);

/* A command that counts its runs, prints "before", waits for gate_open, prints "after" and exits with 3. */
struct gate {
    const char *process;
    const char *folder;
    json_t *turn;
    pid_t shell;
    pid_t supervisor;
};

/* Returns once the command is waiting. `input` is the launch's. */
struct gate gate_begin(const struct server *server, const char *input, const char *more);
void gate_open(const struct gate *gate);
size_t gate_runs(const struct gate *gate);

pid_t pid_in(const char *path);
pid_t parent_of(pid_t pid);
bool is_alive(pid_t pid);

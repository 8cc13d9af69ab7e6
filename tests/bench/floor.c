/* The least that a durable command can cost: its intent, the shell, and its result. No HTTP, no supervisor. */
#include "tests/bench/load.h"

#include <libpq-fe.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static PGconn *pg;

static void check(PGresult *result)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        load_fail("%s", PQerrorMessage(pg));
    PQclear(result);
}

static void open_floor(const char *const *arguments, int client)
{
    (void)client;
    /* With a socket on stdin, bash would take itself for a remote shell and read ~/.bashrc. */
    if (!freopen("/dev/null", "r", stdin))
        load_fail("cannot open /dev/null");
    pg = PQconnectdb(arguments[0]);
    check(PQprepare(pg, "intent", "INSERT INTO floor (key) VALUES ($1)", 0, NULL));
    check(PQprepare(pg, "result", "UPDATE floor SET exit_code = 0 WHERE key = $1", 0, NULL));
}

static void run_floor(const char *key)
{
    pid_t shell = 0;
    int status = 0;

    check(PQexecPrepared(pg, "intent", 1, &key, NULL, NULL, 0));
    if (posix_spawnp(&shell, "bash", NULL, NULL, (char *const[]){"bash", "-c", "true", NULL}, environ) != 0 ||
        waitpid(shell, &status, 0) != shell || status != 0)
        load_fail("bash did not run");
    check(PQexecPrepared(pg, "result", 1, &key, NULL, NULL, 0));
}

const struct workload floor_workload = {open_floor, run_floor};

/* The files of the private PostgreSQL cluster, in `postgres/` below the state directory. */
#pragma once

#include "tools/turnout/server/child.h"

/* PostgreSQL's programs get the folder as a descriptor and know it by this name. So the state
 * directory stays closed even to the user that they run as, and its path may have any length. */
#define CLUSTER_FOLDER CHILD_FOLDER
#define CLUSTER_CONNECTION ("--dbname=host=" CLUSTER_FOLDER " user=turnout dbname=postgres")
#define CLUSTER_SOCKET ".s.PGSQL.5432"

struct cluster {
    char *path;
    char *log_path;
    char *programs; /* the folder of initdb, postgres and the rest */
    char *url;      /* for libpq, in this process only */
    int folder;
    struct account account; /* an unprivileged one under root */
};

bool cluster_exists(const char *state_dir);
/* Creates the cluster if there is none, for which the caller must hold the state directory's lock. */
struct cluster *cluster_open(const char *state_dir, struct error *err);
/* Takes NULL. */
void cluster_free(struct cluster *cluster);

/* Runs one of PostgreSQL's programs to its end. `input` and `output` may be -1. */
MUST_CHECK bool cluster_run(const struct cluster *cluster, const char *const *argv, int input, int output,
                            struct error *err);

/* A throw-away PostgreSQL for one test program. It is created on first use, on a Unix socket in the
 * suite's folder, and its tests, which run one after another, may stop and start it. */
#pragma once

#include "engine/base/subprocess.h"

/* The URL of a new, empty database. It starts the cluster if need be. */
const char *postgres_new_database(void);
void postgres_start(void);
/* As in a crash, if `immediately`. */
void postgres_stop(bool immediately);
/* The path of the cluster's socket. */
const char *postgres_socket(void);
/* Runs SQL with the schema `turnout` on the path, and gives the first value of its last result, or "". */
const char *sql(const char *url, const char *format, ...) PRINTF(2, 3);

/* Runs one of PostgreSQL's programs as the cluster's user; for tests that need clusters of their own.
 * Any whose data folder is suite_folder()/pg-NAME/data is stopped when the program ends. */
bool postgres_run(const char *const *argv);
/* Makes suite_folder()/pg-NAME, owned by the cluster's user. */
const char *postgres_make_folder(const char *name);
void postgres_remove_all(void);

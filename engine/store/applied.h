/* The migrations that this program holds, against those that a database has. Private to the store. */
#pragma once

#include "engine/base/embedded.h"

#include <libpq-fe.h>

#define OLDEST_POSTGRES 140000
#define SELECT_APPLIED "SELECT name, checksum FROM turnout.migrations ORDER BY name"

extern const struct embedded_file migration_files[];

/* How many of the rows of SELECT_APPLIED, from the first, are this program's own migrations. */
int applied_count_ours(const PGresult *rows);

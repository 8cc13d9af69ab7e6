/* Brings the database's schema up to this binary's. */
#pragma once

#include "engine/base/error.h"

/* Blocks, so it runs before the server listens. Pending migrations apply in one transaction under
 * a lock. A database that is newer than the binary, or whose applied migrations differ from the
 * binary's, is refused untouched. ERROR_DATABASE_UNAVAILABLE means that it could not be reached. */
MUST_CHECK bool store_migrate(const char *url, struct error *err);

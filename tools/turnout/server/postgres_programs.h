/* Finds PostgreSQL's server programs, which distributions keep off the PATH. */
#pragma once

#include "engine/base/error.h"

/* The folder that holds that major version's programs, or the newest one's for 0. `data_dir` is for
 * the message. The caller frees it. */
char *postgres_programs_find(int major, const char *data_dir, struct error *err);

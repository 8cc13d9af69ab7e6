/* Where a local command runs. */
#pragma once

#include "engine/base/error.h"

/* The server user's home, or "/" if it has none. */
const char *directory_home(void);
/* Resolves `given` against `base` as a shell's `cd` does: `~` is the home, and links keep their names.
 * The caller frees the path. If it is no directory that the server can enter, the error names `field`. */
char *directory_resolve(const char *base, const char *given, const char *field, struct error *err);

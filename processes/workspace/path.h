/* Absolute paths as text, and as the file system resolves them. */
#pragma once

#include "engine/base/memory.h"

/* Whether `path` is `folder` or lies below it. Both are canonical; NULL is within nothing. */
bool path_is_within(const char *path, const char *folder);
/* Absolute and with no links, as far as it exists. A relative one is beside `neighbour`, a file, or
 * in the current folder if that is NULL. It blocks. The caller frees it. */
char *path_canonical(const char *path, const char *neighbour);
/* "." and NULL give the folder itself. The caller frees it. */
char *path_join(const char *folder, const char *relative);

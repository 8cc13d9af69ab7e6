/* Files built into the binary by tools/embed. A list ends with a NULL name; each file ends with a
 * NUL that `length` does not count. */
#pragma once

#include <stddef.h>

struct embedded_file {
    const char *name;
    const char *bytes;
    size_t length;
};

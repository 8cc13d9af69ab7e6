/* Decides which runbook files are in effect, and links each to its children. It is pure. */
#pragma once

#include "engine/graph/access.h"

enum { REVISION_SIZE = 17, NESTING_MAX = 16 };

struct inventory_input {
    const json_t *files;     /* of inventory_file, in order of precedence */
    const json_t *last_good; /* {path: the spec that it has in service} */
    const json_t *disabled;  /* ids */
    const char *const *workspaces;
    const struct access *access;
};

/* A file that was read, or one that could not be, for `cause`. */
json_t *inventory_file(const char *path, const char *bytes, size_t length);
json_t *inventory_refused_file(const char *path, const char *cause);

/* Returns the report's items, one for each file. *sources gets {path, spec, pins} for each runbook
 * that is in effect, children before their parents, where `pins` is {child's id: its revision}. */
json_t *inventory_take(const struct inventory_input *input, json_t **sources);

/* The revision of a source. Through its pins it covers all that the runbook can run. */
void revision_of(const json_t *spec, const json_t *pins, char out[REVISION_SIZE]);

/* A spec, compiled to an ordinary definition. It never changes, and it points to the revisions of
 * its children, so a process runs exactly what its approval showed. */
#pragma once

#include "engine/base/table.h"
#include "engine/graph/definition.h"
#include "processes/runbook/inventory.h"
#include "processes/runbook/spec.h"
#include "processes/workspace/workspace.h"

struct revision {
    struct workspace_context context;
    struct definition definition; /* the `context` of each of the file's turns is its spec */
    char name[REVISION_SIZE];
    json_t *spec;
    json_t *pins;
    struct table children; /* by id; not owned */
    bool stored;

    void **blocks; /* what the definition is made of */
    size_t block_count;
};

/* Pure. `known` holds revisions by revision_key, the pinned children among them. */
struct revision *revision_compile(json_t *spec, json_t *pins, const struct table *known, struct error *err);
/* Takes a `struct revision`, or NULL. */
void revision_free(void *pointer);
/* "ID@REVISION". The caller frees it. */
char *revision_key(const char *id, const char *name);

const struct revision *revision_from(const struct definition *definition);
/* The child that a turn's spec launches, or NULL if it is of another kind. */
const struct revision *revision_child(const struct revision *revision, const json_t *turn);
/* The revision and every one below it, once each and ending in NULL. Without `everywhere`, the walk
 * does not go into other workspaces. The caller frees the array. */
const struct revision **revision_family(const struct revision *revision, bool everywhere);
bool revision_shares_workspace(const struct revision *revision, const struct revision *other);

/* The `runbooks` extension: operators' own graphs, from YAML files. */
#pragma once

#include "engine/extension.h"

extern const struct extension_def runbooks_extension;

/* A new array with "FILE:LINE: cause" for each file at fault. `state` is the extension's, and need
 * not have been started. */
json_t *runbooks_problems(const void *state);

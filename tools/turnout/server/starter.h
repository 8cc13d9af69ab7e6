/* The commented configuration that a server writes when its state directory has none. */
#pragma once

#include "engine/base/error.h"

/* Writes it at `path`. The state directory exists, and this process has locked it. */
MUST_CHECK bool starter_write(const char *path, const char *state_dir, struct error *err);

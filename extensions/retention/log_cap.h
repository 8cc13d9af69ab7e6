/* The total cap on logs/<process id>/<turn id>.<stream>. */
#pragma once

#include "engine/base/memory.h"

/* Removes the oldest logs until the rest fit, and returns how many. It blocks. It follows no link,
 * and leaves alone what is not named like a log, and the logs of turns that are `in_use`. */
size_t log_cap_apply(const char *folder, int64_t cap_bytes, bool (*in_use)(void *arg, const char *turn_id), void *arg);

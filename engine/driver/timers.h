/* Durable timers. They live on the process rows; only the earliest is held in memory. */
#pragma once

#include "engine/internal.h"

void timers_init(struct engine *engine);
void timers_free(struct engine *engine);
/* A timer for that time (or none, for 0) has been committed. */
void timers_note(struct engine *engine, int64_t at_ms);
/* Sweeps if one is due. It is the first sweep, the retry of a failed one, and the cure for a clock that stepped. */
void timers_retry(struct engine *engine);

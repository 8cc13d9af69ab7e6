/* Outside the event loop, the signals that ask for a stop are held back, so that a step can notice one and still
 * clean up. */
#pragma once

#include "engine/base/error.h"

#include <stdint.h>

/* Holds back SIGTERM, SIGINT and SIGHUP, and no others. */
void signals_hold(void);
/* Delivers whatever was held back. */
void signals_release(void);
/* Whether SIGTERM or SIGINT is being held back. */
bool stop_is_pending(void);
/* Sleeps. Returns false, with `err`, if a stop is pending. */
MUST_CHECK bool pause_unless_stopping(int64_t duration_ms, struct error *err);

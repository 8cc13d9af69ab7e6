/* Keeps sends within a rate: never more than `per_minute` in any minute. A quarter of them may come in
 * a burst, and the rest come evenly, so that nothing urgent waits for a whole minute to pass. Pure. */
#pragma once

#include "engine/base/memory.h"

/* Zero-initialise it. */
struct pace {
    int64_t paid_until_ms;
    int64_t free_from_ms;
};

/* The time from which the next send may start. */
int64_t pace_next_ms(const struct pace *pace, int64_t per_minute);
void pace_spend(struct pace *pace, int64_t per_minute, int64_t now_ms);
void pace_hold(struct pace *pace, int64_t until_ms);

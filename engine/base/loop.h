/* One-shot timers on the libevent loop. */
#pragma once

#include "engine/base/memory.h"

struct event_base;
struct timer;

struct timer *timer_new(struct event_base *base, void (*fire)(void *arg), void *arg);
/* Replaces any earlier setting. */
void timer_set(struct timer *timer, int64_t delay_ms);
/* Fires at the end of this loop pass, after the callbacks that are already due. */
void timer_soon(struct timer *timer);
void timer_cancel(struct timer *timer);
bool timer_is_set(const struct timer *timer);
/* Takes NULL, and may be called from the timer's own callback. */
void timer_free(struct timer *timer);

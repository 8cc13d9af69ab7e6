#include "engine/base/loop.h"

#include "engine/base/clock.h"

#include <event2/event.h>

struct timer {
    struct event *event;
    void (*fire)(void *arg);
    void *arg;
};

static void on_timeout(evutil_socket_t fd, short what, void *arg)
{
    struct timer *timer = arg;

    (void)fd, (void)what;
    timer->fire(timer->arg);
}

struct timer *timer_new(struct event_base *base, void (*fire)(void *arg), void *arg)
{
    struct timer *timer = NEW(struct timer);

    *timer = (struct timer){.event = xcheck(evtimer_new(base, on_timeout, timer)), .fire = fire, .arg = arg};
    return timer;
}

void timer_set(struct timer *timer, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);

    evtimer_add(timer->event, &delay);
}

void timer_soon(struct timer *timer)
{
    event_active(timer->event, EV_TIMEOUT, 1);
}

void timer_cancel(struct timer *timer)
{
    evtimer_del(timer->event);
}

bool timer_is_set(const struct timer *timer)
{
    return evtimer_pending(timer->event, NULL);
}

void timer_free(struct timer *timer)
{
    if (timer)
        event_free(timer->event);
    free(timer);
}

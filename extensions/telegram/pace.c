#include "extensions/telegram/pace.h"

#include "engine/base/clock.h"

static int64_t later(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

static int64_t interval_ms(int64_t per_minute)
{
    return MINUTE_MS / (per_minute - per_minute / 4) + 1;
}

int64_t pace_next_ms(const struct pace *pace, int64_t per_minute)
{
    return later(pace->free_from_ms, pace->paid_until_ms - per_minute / 4 * interval_ms(per_minute));
}

void pace_spend(struct pace *pace, int64_t per_minute, int64_t now_ms)
{
    pace->paid_until_ms = later(pace->paid_until_ms, now_ms) + interval_ms(per_minute);
    /* Telegram also wants about a second between two messages to one chat. */
    pace_hold(pace, now_ms + MINUTE_MS / later(per_minute, 60));
}

void pace_hold(struct pace *pace, int64_t until_ms)
{
    pace->free_from_ms = later(pace->free_from_ms, until_ms);
}

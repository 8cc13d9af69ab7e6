/* The bridge's status, as its log lines and its report give it. */
#pragma once

#include "extensions/telegram/client.h"

enum condition {
    CONDITION_OK,
    CONDITION_STANDBY,
    CONDITION_CONNECTING,
    CONDITION_BAD_TOKEN,
    CONDITION_CONFLICT,
    CONDITION_UNREACHABLE,
    CONDITION_NO_CHAT,
    CONDITION_CHAT_UNAVAILABLE,
    CONDITION_NO_TOPIC_RIGHTS,
};

/* How one direction is doing. */
struct health {
    enum condition condition;
    char detail[400];
    int failures; /* in a row */
};

/* Logs a change of condition. */
void health_set(struct health *health, enum condition condition, const char *detail);
/* Sets the condition that a failed call shows, and returns how long to wait before the next. */
int64_t health_fail(struct health *health, const struct bot_reply *reply);
/* {status, detail, remedy} */
json_t *health_report(const struct health *health);

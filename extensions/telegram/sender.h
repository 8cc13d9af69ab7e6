/* Carries out the chat's deliveries, one at a time and within the chat's rate. */
#pragma once

#include "extensions/telegram/bridge.h"

/* If not, the chat is woken when it is time. */
bool sender_is_free(struct bridge *bridge);
/* For these two, `arg` is the bridge. */
void sender_deliver(void *arg, const struct delivery *delivery);
void sender_resume(void *arg);

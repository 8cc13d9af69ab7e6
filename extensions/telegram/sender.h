/* Carries out the chat's deliveries, one at a time and within the chat's rate. */
#pragma once

#include "extensions/telegram/bridge.h"

/* If not, the chat is woken when it is time. */
bool sender_is_free(struct bridge *bridge);
void sender_deliver(void *bridge, const struct delivery *delivery);
/* For the timer `turn_to_send`. */
void sender_resume(void *bridge);

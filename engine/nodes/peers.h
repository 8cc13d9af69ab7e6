/* Each node publishes who may see its processes, so that every node shows a caller the same, even
 * while the owner is down. */
#pragma once

#include "engine/internal.h"

/* Publishes this node's rules if they have changed since it last did. */
void peers_publish(struct engine *engine);
/* Takes a notification's payload; NULL after a reconnection, when any may have been missed. */
void peers_notice(struct engine *engine, const char *news);

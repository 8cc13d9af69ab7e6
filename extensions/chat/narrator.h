/* Turns the news of followed processes into posts, a few turns of one process at a time. */
#pragma once

#include "extensions/chat/internal.h"

struct narrator *narrator_new(struct chat *chat);
void narrator_free(struct narrator *narrator);
void narrator_step(struct narrator *narrator);
/* Posts what a process that waits or has failed needs from a person, with its actions as buttons. */
void narrator_prompt(struct chat *chat, const json_t *process, const json_t *turn);

/* Decides what a message or a press means. Talk that is not meant for the bot means nothing. */
#pragma once

#include "extensions/chat/internal.h"

struct listener *listener_new(struct chat *chat);
void listener_free(struct listener *listener);

/* A document's content. The outbox only names it; it is read from the engine when its time has come. */
#pragma once

#include "extensions/chat/internal.h"

struct attachment *attachment_new(struct chat *chat);
void attachment_free(struct attachment *attachment);
bool attachment_is_busy(const struct attachment *attachment);
/* Fills in the delivery and adds its caption; or else starts reading, returns false, and wakes the chat later. */
bool attachment_fill(struct attachment *attachment, const json_t *post, struct delivery *delivery, json_t *caption);
/* The prose that takes the place of a document that the service refused. */
json_t *attachment_stand_in(const json_t *post);
void attachment_drop(struct attachment *attachment);

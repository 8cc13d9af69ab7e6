/* Masks secrets in a stream. Each run of bytes that occurrences of them cover, overlapping or not,
 * becomes MASK_TEXT, however the stream is cut into pieces. It is pure, and linear in the input. */
#pragma once

#include "engine/base/memory.h"

#define MASK_TEXT "***"

struct mask;

typedef void mask_sink(void *arg, const char *bytes, size_t length);

/* `secrets` ends with NULL, and must outlive the mask. Empty ones are ignored. */
struct mask *mask_new(const char *const *secrets, mask_sink *sink, void *arg);
/* Holds back only what could still become a secret. */
void mask_feed(struct mask *mask, const char *bytes, size_t length);
/* The stream has ended: passes on what was held back. */
void mask_flush(struct mask *mask);
void mask_free(struct mask *mask);

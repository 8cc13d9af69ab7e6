/* A unified diff of one file, made by diff(1). It blocks: it is for a chore. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/base/error.h"

/* `before` is NULL for a new file. Equal versions give the two header lines alone. */
MUST_CHECK bool diff_add(struct buffer *out, const char *path, const struct buffer *before, const struct buffer *after,
                         struct error *err);

/* Text as a chat client sent it, and the signs that the client changed it on the way. Pure. */
#pragma once

#include "engine/base/buffer.h"

enum { TYPED_MARKS_MAX = 100 };

enum mark_kind { MARK_CODE, MARK_BLOCK, MARK_BOLD, MARK_ITALIC, MARK_STRIKE, MARK_SPOILER, MARK_OTHER };

/* Formatting over the bytes from `start` to `end`. Its markers are no longer in the text. */
struct mark {
    enum mark_kind kind;
    size_t start, end;
};

struct typed {
    struct buffer text; /* valid UTF-8 with no NUL */
    struct mark marks[TYPED_MARKS_MAX];
    size_t mark_count;
};

/* Reads the text from byte `from` on, without the blanks around it: `received` gets it as it came, and
 * `corrected` what was most likely typed. Returns whether it shows signs of rewriting, which text that
 * is all one code span never does. */
bool typed_read(const struct typed *typed, size_t from, struct buffer *received, struct buffer *corrected);

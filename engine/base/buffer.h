/* A growing run of bytes. Zero-initialise it; once anything was added, `data` ends in a NUL. */
#pragma once

#include "engine/base/memory.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER AUTO(buffer_free) struct buffer

/* The slow part of buffer_reserve. */
void buffer_grow(struct buffer *buffer, size_t length);

/* Room for `length` more bytes. Write there, then call buffer_set_length. */
static inline char *buffer_reserve(struct buffer *buffer, size_t length)
{
    if (!buffer->data || length >= buffer->capacity - buffer->length)
        buffer_grow(buffer, length);
    return buffer->data + buffer->length;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    char *end = buffer_reserve(buffer, length);

    if (length > 0)
        memcpy(end, bytes, length);
    end[length] = '\0';
    buffer->length += length;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char character)
{
    buffer_add(buffer, &character, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
/* Adds `text`, after `separator` unless the buffer is empty. */
void buffer_join(struct buffer *buffer, const char *separator, const char *text);
void buffer_set_length(struct buffer *buffer, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* The caller frees the text, and the buffer is empty again. Never NULL. */
char *buffer_release(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* A growing run of bytes. Zero-initialise it; once anything was added, `data` ends in a NUL. */
#pragma once

#include "engine/base/memory.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER AUTO(buffer_free) struct buffer

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
/* Adds `text`, after `separator` unless the buffer is empty. */
void buffer_join(struct buffer *buffer, const char *separator, const char *text);
/* Room for `length` more bytes. Write there, then call buffer_set_length. */
char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_set_length(struct buffer *buffer, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);
/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* The caller frees the text, and the buffer is empty again. Never NULL. */
char *buffer_release(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#include "engine/base/buffer.h"

#include <assert.h>

void buffer_grow(struct buffer *buffer, size_t length)
{
    size_t needed = buffer->length + length + 1;
    size_t doubled = buffer->capacity ? buffer->capacity * 2 : 128;

    assert(needed > length);
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = xrealloc(buffer->data, buffer->capacity);
    buffer->data[buffer->length] = '\0';
}

void buffer_set_length(struct buffer *buffer, size_t length)
{
    assert(length == 0 || length < buffer->capacity);
    buffer->length = length;
    if (buffer->data)
        buffer->data[length] = '\0';
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_add_text(buffer, text);
}

void buffer_join(struct buffer *buffer, const char *separator, const char *text)
{
    if (buffer->length > 0)
        buffer_add_text(buffer, separator);
    buffer_add_text(buffer, text);
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
    assert(length <= buffer->length);
    if (length == 0)
        return;
    memmove(buffer->data, buffer->data + length, buffer->length - length);
    buffer_set_length(buffer, buffer->length - length);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_release(struct buffer *buffer)
{
    char *text = buffer->data ? buffer->data : xstrdup("");

    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

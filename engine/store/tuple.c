#include "engine/store/tuple.h"

#include "engine/base/text.h"
#include "engine/store/wire.h"

#include <endian.h>

enum { WORD = sizeof(uint32_t), ARRAY_COUNT_AT = 3 * WORD };

#define NULL_LENGTH UINT32_MAX
/* A record's type has another id in each database. PostgreSQL takes any id beyond its own for the right one. */
#define ANY_RECORD_TYPE UINT32_MAX

static void add_word(struct buffer *out, uint32_t value)
{
    buffer_add(out, &(uint32_t){htobe32(value)}, WORD);
}

static void set_word(struct buffer *out, size_t at, size_t value)
{
    memcpy(out->data + at, &(uint32_t){htobe32((uint32_t)value)}, WORD);
}

static uint32_t get_word(const struct buffer *in, size_t at)
{
    uint32_t value = 0;

    memcpy(&value, in->data + at, WORD);
    return be32toh(value);
}

/* Returns where the value begins. It is NULL until end_value. */
static size_t begin_column(struct tuple *tuple, enum column_type type)
{
    tuple->column_count++;
    add_word(tuple->out, type);
    add_word(tuple->out, NULL_LENGTH);
    return tuple->out->length;
}

static size_t end_value(const struct tuple *tuple, size_t start)
{
    set_word(tuple->out, start - WORD, tuple->out->length - start);
    return tuple->out->length - start;
}

static void add_column(struct tuple *tuple, enum column_type type, const void *bytes, size_t length)
{
    size_t start = begin_column(tuple, type);

    buffer_add(tuple->out, bytes, length);
    end_value(tuple, start);
}

struct tuple tuple_begin(struct buffer *out)
{
    struct tuple tuple = {.out = out, .start = out->length + WORD};

    add_word(out, 0);
    add_word(out, 0);
    return tuple;
}

void tuple_add_text(struct tuple *tuple, const char *text)
{
    size_t start = begin_column(tuple, TYPE_TEXT);

    if (!text || !text[0])
        return;
    utf8_add_clean(tuple->out, text, strlen(text));
    end_value(tuple, start);
}

size_t tuple_add_json(struct tuple *tuple, const json_t *value)
{
    size_t start = begin_column(tuple, TYPE_JSON);

    if (!value || json_is_null(value))
        return 0;
    json_write(tuple->out, value);
    return end_value(tuple, start);
}

void tuple_add_boolean(struct tuple *tuple, bool value)
{
    add_column(tuple, TYPE_BOOL, &(char){(char)value}, 1);
}

void tuple_add_integer(struct tuple *tuple, int32_t value)
{
    add_column(tuple, TYPE_INT4, &(uint32_t){htobe32((uint32_t)value)}, sizeof(value));
}

void tuple_add_bigint(struct tuple *tuple, int64_t value)
{
    add_column(tuple, TYPE_INT8, &(uint64_t){htobe64((uint64_t)value)}, sizeof(value));
}

void tuple_add_time(struct tuple *tuple, int64_t at_ms)
{
    uint64_t since_2000_us = htobe64((uint64_t)(at_ms - POSTGRES_EPOCH_MS) * 1000);

    if (at_ms)
        add_column(tuple, TYPE_TIMESTAMPTZ, &since_2000_us, sizeof(since_2000_us));
    else
        begin_column(tuple, TYPE_TIMESTAMPTZ);
}

void tuple_end(const struct tuple *tuple)
{
    end_value(tuple, tuple->start);
    set_word(tuple->out, tuple->start, tuple->column_count);
}

void tuple_array_add(struct buffer *array, const struct buffer *tuples)
{
    /* Dimensions, whether it has NULLs, the type, the number of elements and the first index. */
    static const uint32_t header[] = {1, 0, ANY_RECORD_TYPE, 0, 1};

    while (array->length < sizeof(header))
        add_word(array, header[array->length / WORD]);
    for (size_t at = 0; at < tuples->length; at += WORD + get_word(tuples, at))
        set_word(array, ARRAY_COUNT_AT, get_word(array, ARRAY_COUNT_AT) + 1);
    buffer_add(array, tuples->data, tuples->length);
}

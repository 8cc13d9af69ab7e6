/* The rows that every command writes, in PostgreSQL's binary format for an array of records. PostgreSQL
 * reads that in a third of the time that it takes for JSON. */
#pragma once

#include "engine/base/json.h"

/* Begin it, add each column of the table's `_row` view in order, and end it. */
struct tuple {
    struct buffer *out;
    size_t start;
    uint32_t column_count;
};

struct tuple tuple_begin(struct buffer *out);
/* NULL and "" are SQL's NULL. */
void tuple_add_text(struct tuple *tuple, const char *text);
/* NULL is SQL's NULL. Returns the size of the value as text. */
size_t tuple_add_json(struct tuple *tuple, const json_t *value);
void tuple_add_boolean(struct tuple *tuple, bool value);
void tuple_add_integer(struct tuple *tuple, int32_t value);
void tuple_add_bigint(struct tuple *tuple, int64_t value);
/* 0 is SQL's NULL. */
void tuple_add_time(struct tuple *tuple, int64_t at_ms);
void tuple_end(const struct tuple *tuple);

/* Adds whole tuples to `array`, which is empty or an array already. */
void tuple_array_add(struct buffer *array, const struct buffer *tuples);

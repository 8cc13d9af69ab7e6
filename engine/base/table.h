/* A hash table from text to pointers. It copies keys and does not own values. Zero-initialise it. */
#pragma once

#include "engine/base/memory.h"

struct table {
    struct table_entry **buckets;
    size_t bucket_count;
    size_t count;
};

void *table_get(const struct table *table, const char *key);
/* Replaces any value under that key. */
void table_put(struct table *table, const char *key, void *value);
/* Returns the value that was there, or NULL. */
void *table_remove(struct table *table, const char *key);
/* A NULL-terminated snapshot in no particular order. The caller frees the array. */
void **table_values(const struct table *table);
/* Empties the table, passing each value to `free_value` unless that is NULL. */
void table_clear(struct table *table, void (*free_value)(void *));

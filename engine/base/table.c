#include "engine/base/table.h"

struct table_entry {
    struct table_entry *next;
    void *value;
    char key[];
};

/* FNV-1a. Keys are ids, digests and configured names, none of which a caller can choose. */
static size_t bucket_of(const char *key, size_t bucket_count)
{
    uint64_t hash = 14695981039346656037U;

    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * 1099511628211U;
    return (hash ^ hash >> 32) & (bucket_count - 1);
}

static struct table_entry **link_to(const struct table *table, const char *key)
{
    struct table_entry **link = &table->buckets[bucket_of(key, table->bucket_count)];

    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->next;
    return link;
}

static void grow(struct table *table)
{
    size_t count = table->bucket_count ? table->bucket_count * 2 : 16;
    struct table_entry **buckets = xcalloc(count, sizeof(void *));

    for (size_t i = 0; i < table->bucket_count; i++) {
        while (table->buckets[i]) {
            struct table_entry *entry = table->buckets[i];
            size_t bucket = bucket_of(entry->key, count);

            table->buckets[i] = entry->next;
            entry->next = buckets[bucket];
            buckets[bucket] = entry;
        }
    }
    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = count;
}

void *table_get(const struct table *table, const char *key)
{
    const struct table_entry *entry = table->count && key ? *link_to(table, key) : NULL;

    return entry ? entry->value : NULL;
}

void table_put(struct table *table, const char *key, void *value)
{
    if (table->count >= table->bucket_count)
        grow(table);

    struct table_entry **link = link_to(table, key);
    if (!*link) {
        size_t size = strlen(key) + 1;

        *link = xcalloc(1, sizeof(struct table_entry) + size);
        memcpy((*link)->key, key, size);
        table->count++;
    }
    (*link)->value = value;
}

void *table_remove(struct table *table, const char *key)
{
    struct table_entry **link = table->count ? link_to(table, key) : NULL;

    if (!link || !*link)
        return NULL;
    struct table_entry *entry = *link;
    void *value = entry->value;
    *link = entry->next;
    free(entry);
    table->count--;
    return value;
}

void **table_values(const struct table *table)
{
    void **values = xcalloc(table->count + 1, sizeof(void *));
    size_t count = 0;

    for (size_t i = 0; i < table->bucket_count; i++)
        for (const struct table_entry *entry = table->buckets[i]; entry; entry = entry->next)
            values[count++] = entry->value;
    return values;
}

void table_clear(struct table *table, void (*free_value)(void *))
{
    struct table old = *table;

    *table = (struct table){0};
    for (size_t i = 0; i < old.bucket_count; i++) {
        while (old.buckets[i]) {
            struct table_entry *entry = old.buckets[i];

            old.buckets[i] = entry->next;
            if (free_value)
                free_value(entry->value);
            free(entry);
        }
    }
    free(old.buckets);
}

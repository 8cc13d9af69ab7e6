/* Allocation and the few macros that every file uses. Running out of memory aborts: the design
 * survives a crash, and no caller has to handle it. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#define AUTO(cleanup_function) __attribute__((cleanup(cleanup_function)))
#define AUTO_FREE AUTO(free_indirect)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define OWNER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
/* A NULL-terminated list of strings, usable in static tables. */
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *pointer, size_t size) __attribute__((returns_nonnull));
/* NULL gives NULL. */
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) PRINTF(1, 0) __attribute__((returns_nonnull));
/* For the result of a library call that returns NULL only when memory runs out. */
void *xcheck(void *pointer) __attribute__((returns_nonnull));

static inline void free_indirect(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

/* A form is data. One validator serves launchers, actions, queries and every surface. */
#pragma once

#include "engine/base/json.h"

enum field_type {
    FIELD_STRING,
    FIELD_TEXT, /* several lines; CRLF becomes LF */
    FIELD_NUMBER,
    FIELD_BOOLEAN,
    FIELD_CHOICE,
    FIELD_OBJECT, /* only for a request's `input`, which another form checks */
};

struct field {
    const char *name;
    enum field_type type;
    const char *label;
    const char *help;
    const char *default_text; /* read as if the caller had sent it */
    const char *const *choices;
    const char *pattern; /* POSIX extended; it must match the whole value */
    double min, max;     /* for a number, unless both are 0 */
    size_t max_bytes;    /* 0 means 4,096 for a string and 65,536 for text */
    bool required;
    bool whole;    /* a number with no fraction */
    bool verbatim; /* blank text is a value, and line ends stay as they are */
    bool hidden;   /* accepted, but no surface offers it */
};

/* A form is an array of fields that ends with a NULL name. NULL is the form with no fields. */
#define FORM(...) ((const struct field[]){__VA_ARGS__, {0}})

/* The typed values, with defaults filled in and blank fields left out. `input` may be NULL. On
 * failure, ERROR_INVALID_INPUT names every wrong or unknown field. */
json_t *form_read(const struct field *form, const json_t *input, struct error *err);
/* Checks the form itself: names, choices, patterns and defaults. */
MUST_CHECK bool form_check(const struct field *form, struct error *err);
/* The API's `fields`. */
json_t *form_describe(const struct field *form);
/* The index of a type's public name, for forms that come from files. */
extern const char *const field_type_names[];

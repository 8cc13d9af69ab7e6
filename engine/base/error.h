/* The one way to fail: return false (or NULL) and fill a caller's `struct error`. It owns no memory. */
#pragma once

#include "engine/base/memory.h"

enum error_code {
    ERROR_NONE,
    ERROR_INVALID_REQUEST,
    ERROR_UNAUTHENTICATED,
    ERROR_FORBIDDEN,
    ERROR_NOT_FOUND,
    ERROR_STALE_TURN,
    ERROR_TURN_ACTIVE,
    ERROR_ACTION_UNAVAILABLE,
    ERROR_WORKSPACE_UNAVAILABLE,
    ERROR_RECOVERY_BLOCKED,
    ERROR_STEP_LIMIT,
    ERROR_GONE,
    ERROR_OUTPUT_GONE,
    ERROR_TOO_LARGE,
    ERROR_INVALID_INPUT,
    ERROR_UNSUPPORTED,
    ERROR_KEY_REUSED,
    ERROR_DATABASE_UNAVAILABLE,
    ERROR_NODE_UNAVAILABLE,
    ERROR_OVERLOADED,
    ERROR_OUTCOME_UNKNOWN,
    /* The API shows this code, and every one below it, as `internal`. */
    ERROR_INTERNAL,
    ERROR_CONFIG,
    ERROR_SYSTEM,
    ERROR_DAMAGED,
    ERROR_DUPLICATE, /* the database already has that unique value */
    ERROR_CONFLICT,  /* the row is not at the version that the write expected */
    ERROR_REPLACED,  /* another server holds this node's name now */
};

enum { ERROR_FIELDS_MAX = 8 };

struct error {
    enum error_code code;
    char message[768];
    size_t field_count;
    struct field_error {
        char field[72];
        char message[200];
    } fields[ERROR_FIELDS_MAX];
};

/* For a caller that only wants to know whether something fails: no message is composed for it. */
extern struct error error_ignored;

/* These three return false, so that a failing function can end with `return error_set(...)`. */
bool error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF(3, 4);
/* ERROR_SYSTEM, with errno's text after the message. */
bool error_from_errno(struct error *err, const char *format, ...) PRINTF(2, 3);
/* ERROR_INVALID_INPUT. Adds to the fields of a zero-initialised or earlier invalid-input error.
 * The message continues a sentence that starts with the field's name: "is required". */
bool error_add_field(struct error *err, const char *field, const char *format, ...) PRINTF(3, 4);

const char *error_code_name(enum error_code code);
enum error_code error_code_parse(const char *name);

#include "engine/base/error.h"

#include "engine/base/text.h"

#include <errno.h>

static const char *const code_names[] = {
    [ERROR_NONE] = "none",
    [ERROR_INVALID_REQUEST] = "invalid_request",
    [ERROR_UNAUTHENTICATED] = "unauthenticated",
    [ERROR_FORBIDDEN] = "forbidden",
    [ERROR_NOT_FOUND] = "not_found",
    [ERROR_STALE_TURN] = "stale_turn",
    [ERROR_TURN_ACTIVE] = "turn_active",
    [ERROR_ACTION_UNAVAILABLE] = "action_unavailable",
    [ERROR_WORKSPACE_UNAVAILABLE] = "workspace_unavailable",
    [ERROR_RECOVERY_BLOCKED] = "recovery_blocked",
    [ERROR_STEP_LIMIT] = "step_limit",
    [ERROR_GONE] = "gone",
    [ERROR_OUTPUT_GONE] = "output_gone",
    [ERROR_TOO_LARGE] = "too_large",
    [ERROR_INVALID_INPUT] = "invalid_input",
    [ERROR_UNSUPPORTED] = "unsupported",
    [ERROR_KEY_REUSED] = "idempotency_key_reused",
    [ERROR_DATABASE_UNAVAILABLE] = "database_unavailable",
    [ERROR_NODE_UNAVAILABLE] = "node_unavailable",
    [ERROR_OVERLOADED] = "overloaded",
    [ERROR_OUTCOME_UNKNOWN] = "outcome_unknown",
    [ERROR_INTERNAL] = "internal",
    NULL,
};

struct error error_ignored;

bool error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;

    if (err == &error_ignored) {
        err->code = code;
        return false;
    }
    /* Formatted apart first, since an argument may be the message that this one replaces. */
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    err->code = code;
    err->field_count = 0;
    TEXT_COPY(err->message, message);
    return false;
}

bool error_from_errno(struct error *err, const char *format, ...)
{
    int cause = errno;
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    error_set(err, ERROR_SYSTEM, "%s: %s", message, strerror(cause));
    errno = cause;
    return false;
}

bool error_add_field(struct error *err, const char *field, const char *format, ...)
{
    va_list arguments;

    if (err->code != ERROR_INVALID_INPUT)
        error_set(err, ERROR_INVALID_INPUT, "%s", "");
    if (err->field_count == ERROR_FIELDS_MAX)
        return false;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);

    struct field_error *entry = &err->fields[err->field_count++];
    TEXT_COPY(entry->field, field);
    TEXT_COPY(entry->message, message);
    AUTO_FREE char *summary = xasprintf("%s%s%s %s", err->message, err->message[0] ? "; " : "", entry->field, message);
    TEXT_COPY(err->message, summary);
    return false;
}

const char *error_code_name(enum error_code code)
{
    return code_names[code < ERROR_INTERNAL ? code : ERROR_INTERNAL];
}

enum error_code error_code_parse(const char *name)
{
    int index = text_index(code_names, name);

    return index > 0 ? (enum error_code)index : ERROR_INTERNAL;
}

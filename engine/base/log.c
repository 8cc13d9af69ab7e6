#include "engine/base/log.h"

#include "engine/base/clock.h"
#include "engine/base/display.h"
#include "engine/base/redact.h"
#include "engine/base/text.h"

#include <errno.h>
#include <stdio.h>

enum { TEXT_MAX_BYTES = 4000 };

const char *const log_level_names[] = {"debug", "info", "warning", "error", NULL};
const char *const log_format_names[] = {"text", "json", NULL};

static enum log_level lowest_level = LOG_LEVEL_INFO;
static enum log_format line_format = LOG_FORMAT_TEXT;

void log_set_level(enum log_level lowest)
{
    lowest_level = lowest;
}

void log_set_format(enum log_format format)
{
    line_format = format;
}

bool log_is_json(void)
{
    return line_format == LOG_FORMAT_JSON;
}

bool log_wants(enum log_level level)
{
    return level >= lowest_level;
}

/* Redacted before it is cut, or half of a secret could show. */
static json_t *loggable(const char *text)
{
    AUTO_FREE char *redacted = redact_text(text);
    AUTO_BUFFER line = {0};

    display_add_line(&line, redacted, utf8_prefix_length(redacted, strlen(redacted), TEXT_MAX_BYTES));
    return json_text(buffer_text(&line));
}

static void add_as_text(struct buffer *line, json_t *entry)
{
    const char *name = NULL;
    const json_t *value = NULL;

    buffer_printf(line, "%s %s: %s", json_get_text(entry, "time"), json_get_text(entry, "level"),
                  json_get_text(entry, "message"));
    json_object_foreach (entry, name, value) {
        const char *text = json_string_value(value);

        if (text_index(STRINGS("time", "level", "message"), name) >= 0)
            continue;
        buffer_printf(line, " %s=", name);
        if (text_is_name(text))
            buffer_add_text(line, text);
        else
            json_write(line, value);
    }
}

void log_fields(enum log_level level, const char *message, const json_t *fields)
{
    int saved_errno = errno;
    const char *name = NULL;
    json_t *value = NULL;

    if (!log_wants(level))
        return;
    AUTO_JSON *entry = json_pack("{so ss so}", "time", json_time(clock_now_ms()), "level", log_level_names[level],
                                 "message", loggable(message));
    json_object_foreach ((json_t *)fields, name, value)
        if (!json_is_null(value))
            json_put(entry, name, json_is_string(value) ? loggable(json_string_value(value)) : json_incref(value));

    AUTO_BUFFER line = {0};
    if (log_is_json())
        json_write(&line, entry);
    else
        add_as_text(&line, entry);
    buffer_add_char(&line, '\n');
    fwrite(line.data, 1, line.length, stderr);
    errno = saved_errno;
}

void log_write(enum log_level level, const char *format, ...)
{
    va_list arguments;

    if (!log_wants(level))
        return;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    log_fields(level, message, NULL);
}

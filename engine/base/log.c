#include "engine/base/log.h"

#include "engine/base/clock.h"
#include "engine/base/display.h"
#include "engine/base/text.h"

#include <errno.h>
#include <stdio.h>

enum { MESSAGE_MAX_BYTES = 4000 };

static enum log_level lowest_level = LOG_LEVEL_INFO;

void log_set_level(enum log_level lowest)
{
    lowest_level = lowest;
}

void log_write(enum log_level level, const char *format, ...)
{
    static const char *const level_names[] = {"debug", "info", "warning", "error"};
    int saved_errno = errno;
    char now[TIME_TEXT_SIZE];
    va_list arguments;

    if (level < lowest_level)
        return;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO_BUFFER line = {0};
    buffer_printf(&line, "%s %s: ", time_format(clock_now_ms(), now), level_names[level]);
    display_add_line(&line, message, utf8_prefix_length(message, strlen(message), MESSAGE_MAX_BYTES));
    buffer_add_char(&line, '\n');
    fwrite(line.data, 1, line.length, stderr);
    errno = saved_errno;
}

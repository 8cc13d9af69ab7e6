#include "engine/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <strings.h>

void text_copy(char *destination, size_t size, const char *text)
{
    size_t length = text ? utf8_prefix_length(text, strnlen(text, size), size - 1) : 0;

    if (length > 0)
        memmove(destination, text, length);
    destination[length] = '\0';
}

bool text_equal(const char *left, const char *right)
{
    return left && right && strcmp(left, right) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_blank(const char *text)
{
    return !text || text[strspn(text, " \t\r\n\f\v")] == '\0';
}

bool text_is_name(const char *text)
{
    if (!text || text[0] == '.' || text[0] == '-')
        return false;
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    return length > 0 && length < NAME_SIZE && text[length] == '\0';
}

const char *text_or_null(const char *text)
{
    return text && text[0] ? text : NULL;
}

int text_index(const char *const *list, const char *text)
{
    for (int i = 0; list && list[i]; i++)
        if (text_equal(list[i], text))
            return i;
    return -1;
}

/* Levenshtein distance over the first 64 bytes, ignoring case. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t row[NAME_SIZE];
    size_t width = strnlen(right, NAME_SIZE - 1);

    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < NAME_SIZE - 1 && left[i]; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= width; j++) {
            size_t replace = diagonal + (tolower((unsigned char)left[i]) != tolower((unsigned char)right[j - 1]));
            size_t shift = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;

            diagonal = row[j];
            row[j] = replace < shift ? replace : shift;
        }
    }
    return row[width];
}

const char *text_nearest(const char *const *list, const char *text)
{
    const char *best = NULL;
    size_t best_distance = strlen(text) / 3 + 2;

    for (size_t i = 0; list && list[i]; i++) {
        size_t distance = edit_distance(text, list[i]);

        if (distance < best_distance) {
            best = list[i];
            best_distance = distance;
        }
    }
    return best;
}

char *text_list(const char *const *list)
{
    struct buffer joined = {0};

    for (size_t i = 0; list && list[i]; i++)
        buffer_join(&joined, ", ", list[i]);
    return buffer_release(&joined);
}

bool text_to_integer(const char *text, int64_t *out)
{
    char *end = NULL;

    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno != 0 || end == text || !text_is_blank(end))
        return false;
    *out = value;
    return true;
}

bool text_to_number(const char *text, double *out)
{
    char *end = NULL;

    /* strtod would also take hexadecimal, "inf" and "nan". */
    if (text[strspn(text, " \t\r\n+-.0123456789eE")] != '\0')
        return false;
    double value = strtod(text, &end);
    if (end == text || !text_is_blank(end) || !isfinite(value))
        return false;
    *out = value;
    return true;
}

bool text_to_boolean(const char *text, bool *out)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2 == 1;
            return true;
        }
    }
    return false;
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    if (length == 0)
        return 0;
    uint32_t value = (unsigned char)bytes[0];
    if (value < 0x80) {
        *code_point = value;
        return 1;
    }
    if (value < 0xc2 || value > 0xf4)
        return 0;

    size_t width = 2 + (size_t)(value >= 0xe0) + (size_t)(value >= 0xf0);
    if (width > length)
        return 0;
    value &= 0xffU >> (width + 1);
    for (size_t i = 1; i < width; i++) {
        if (!is_continuation(bytes[i]))
            return 0;
        value = value << 6 | ((unsigned char)bytes[i] & 0x3fU);
    }
    if (value < smallest[width] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return width;
}

static size_t clean_run(const char *bytes, size_t length)
{
    size_t at = 0;
    uint32_t code_point = 0;

    while (at < length) {
        if ((signed char)bytes[at] > 0) {
            at++;
            continue;
        }
        size_t width = utf8_decode(bytes + at, length - at, &code_point);

        if (width == 0 || code_point == 0)
            break;
        at += width;
    }
    return at;
}

bool utf8_is_clean(const char *bytes, size_t length)
{
    return clean_run(bytes, length) == length;
}

void utf8_add_clean(struct buffer *out, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t run = clean_run(bytes + at, length - at);

        buffer_add(out, bytes + at, run);
        at += run;
        if (at < length) {
            buffer_add_text(out, UTF8_REPLACEMENT);
            at++;
        }
    }
}

size_t utf8_prefix_length(const char *bytes, size_t length, size_t limit)
{
    if (length <= limit)
        return length;
    size_t end = limit;
    while (end > 0 && limit - end < 3 && is_continuation(bytes[end]))
        end--;
    return end;
}

size_t utf8_tail_start(const char *bytes, size_t length, size_t limit)
{
    if (length <= limit)
        return 0;
    size_t cut = length - limit;
    size_t start = cut;
    while (start < length && start - cut < 3 && is_continuation(bytes[start]))
        start++;
    return start;
}

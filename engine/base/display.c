#include "engine/base/display.h"

#include "engine/base/text.h"

enum { ESCAPE = 0x1b };

bool display_is_hidden(uint32_t code_point)
{
    static const uint32_t ranges[][2] = {
        {0x0000, 0x001f},   {0x007f, 0x00a0},   {0x00ad, 0x00ad}, {0x034f, 0x034f}, {0x061c, 0x061c},
        {0x115f, 0x1160},   {0x1680, 0x1680},   {0x17b4, 0x17b5}, {0x180b, 0x180f}, {0x2000, 0x200f},
        {0x2028, 0x202f},   {0x205f, 0x206f},   {0x2800, 0x2800}, {0x3000, 0x3000}, {0x3164, 0x3164},
        {0xfe00, 0xfe0f},   {0xfeff, 0xfeff},   {0xffa0, 0xffa0}, {0xfff0, 0xfffb}, {0x1bca0, 0x1bca3},
        {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff},
    };

    for (size_t i = 0; i < COUNT_OF(ranges) && code_point >= ranges[i][0]; i++)
        if (code_point <= ranges[i][1])
            return true;
    return false;
}

static size_t skip_range(const char *bytes, size_t length, size_t at, char low, char high)
{
    while (at < length && bytes[at] >= low && bytes[at] <= high)
        at++;
    return at;
}

static void add_marked(struct buffer *out, const char *bytes, size_t length, bool one_line)
{
    size_t plain = skip_range(bytes, length, 0, ' ', '~');

    buffer_add(out, bytes, plain);
    for (size_t at = plain; at < length;) {
        uint32_t code_point = 0;
        size_t width = utf8_decode(bytes + at, length - at, &code_point);
        bool is_layout = code_point == '\n' || code_point == '\t';

        if (width == 0)
            buffer_add_text(out, UTF8_REPLACEMENT);
        else if (is_layout && one_line)
            buffer_add_text(out, code_point == '\n' ? "\\n" : "\\t");
        else if (!is_layout && display_is_hidden(code_point))
            buffer_printf(out, "<U+%04X>", code_point);
        else
            buffer_add(out, bytes + at, width);
        at += width ? width : 1;
    }
}

void display_add_visible(struct buffer *out, const char *bytes, size_t length)
{
    add_marked(out, bytes, length, false);
}

void display_add_line(struct buffer *out, const char *bytes, size_t length)
{
    add_marked(out, bytes, length, true);
}

/* The length of the escape sequence at `bytes`. An unfinished one ends with its line, so that it
 * cannot hide the rest of the output. */
static size_t escape_length(const char *bytes, size_t length)
{
    if (length < 2)
        return length;
    if (bytes[1] && strchr("]PX^_", bytes[1])) {
        size_t at = 2;

        while (at < length && bytes[at] != '\a' && bytes[at] != ESCAPE && bytes[at] != '\n')
            at++;
        return at < length && bytes[at] == '\a' ? at + 1 : at;
    }
    size_t at = bytes[1] == '[' ? skip_range(bytes, length, 2, ' ', '?') : skip_range(bytes, length, 1, ' ', '/');
    return at < length && bytes[at] >= '0' && bytes[at] <= '~' ? at + 1 : at;
}

static bool is_dropped_from_output(uint32_t code_point)
{
    return (code_point < ' ' && code_point != '\t') || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x202a && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
}

static void erase_character(struct buffer *out, size_t line_start)
{
    if (out->length > line_start)
        buffer_set_length(out, utf8_prefix_length(out->data, out->length, out->length - 1));
}

void display_add_plain(struct buffer *out, const char *bytes, size_t length)
{
    size_t line_start = out->length;
    bool returned = false;

    for (size_t at = 0; at < length;) {
        uint32_t code_point = 0;
        size_t width = utf8_decode(bytes + at, length - at, &code_point);

        if (code_point == ESCAPE) {
            width = escape_length(bytes + at, length - at);
        } else if (code_point == '\r') {
            returned = true;
        } else if (code_point == '\n') {
            buffer_add_char(out, '\n');
            line_start = out->length;
            returned = false;
        } else if (code_point == '\b') {
            erase_character(out, line_start);
        } else if (code_point == 0 || !is_dropped_from_output(code_point)) {
            if (returned)
                buffer_set_length(out, line_start);
            returned = false;
            utf8_add_clean(out, bytes + at, width ? width : 1);
        }
        at += width ? width : 1;
    }
}

/* More backticks than any run in the text, and at least `shortest`. */
static void add_fence(struct buffer *out, const char *text, size_t shortest)
{
    size_t length = shortest;

    for (const char *at = strchr(text, '`'); at; at = strchr(at, '`')) {
        size_t run = strspn(at, "`");

        if (run >= length)
            length = run + 1;
        at += run;
    }
    memset(buffer_reserve(out, length), '`', length);
    buffer_set_length(out, out->length + length);
}

/* Parsers give up on code spans whose delimiter is long (cmark at 80), so long runs are broken. */
static void add_with_short_runs(struct buffer *out, const char *text)
{
    size_t run = 0;

    for (; *text; text++) {
        run = *text == '`' ? run + 1 : 0;
        if (run > 32) {
            buffer_add_text(out, "<U+0060>");
            run = 0;
        } else {
            buffer_add_char(out, *text);
        }
    }
}

void markdown_add_code_span(struct buffer *out, const char *text)
{
    AUTO_BUFFER line = {0};
    AUTO_BUFFER shown = {0};

    display_add_line(&line, text, strlen(text));
    add_with_short_runs(&shown, line.length ? line.data : " ");
    const char *body = buffer_text(&shown);
    bool padded = !text_is_blank(body) && (strchr("` ", body[0]) || strchr("` ", body[shown.length - 1]));

    add_fence(out, body, 1);
    buffer_printf(out, padded ? " %s " : "%s", body);
    add_fence(out, body, 1);
}

/* cmark counts at most 255 characters of a fence, so a longer run in the text would close any
 * fence. Such text goes into an indented block, which has no closing mark at all. */
static bool needs_indented_block(const char *text)
{
    for (const char *at = strchr(text, '`'); at; at = strchr(at + strspn(at, "`"), '`'))
        if (strspn(at, "`") >= 200)
            return true;
    return false;
}

static void add_indented_block(struct buffer *out, const char *text)
{
    buffer_add_char(out, '\n');
    while (*text) {
        size_t length = strcspn(text, "\r\n");

        buffer_add_text(out, "    ");
        buffer_add(out, text, length);
        buffer_add_char(out, '\n');
        text += length + (text[length] != '\0');
    }
    buffer_add_char(out, '\n');
}

void markdown_add_code_block(struct buffer *out, const char *language, const char *text)
{
    if (needs_indented_block(text)) {
        add_indented_block(out, text);
        return;
    }
    add_fence(out, text, 3);
    buffer_printf(out, "%s\n%s%s", language, text, !text[0] || text_ends_with(text, "\n") ? "" : "\n");
    add_fence(out, text, 3);
    buffer_add_char(out, '\n');
}

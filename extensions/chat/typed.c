#include "extensions/chat/typed.h"

#include "engine/base/display.h"
#include "engine/base/text.h"

#define BLANKS " \t\n"

static const char *const markers[] = {
    [MARK_CODE] = "`",    [MARK_BLOCK] = "```",  [MARK_BOLD] = "**", [MARK_ITALIC] = "__",
    [MARK_STRIKE] = "~~", [MARK_SPOILER] = "||", [MARK_OTHER] = "",
};

static const struct {
    uint32_t code_point;
    const char *typed;
} substitutions[] = {
    {0x2014, "--"}, {0x2013, "-"},  {0x2212, "-"},  {0x2018, "'"},  {0x2019, "'"}, {0x201a, "'"},   {0x201c, "\""},
    {0x201d, "\""}, {0x201e, "\""}, {0x00ab, "<<"}, {0x00bb, ">>"}, {0x00a0, " "}, {0x2026, "..."}, {0x202f, " "},
};

/* What was typed in that character's place, or NULL if it stands for itself. */
static const char *original_of(uint32_t code_point)
{
    for (size_t i = 0; i < COUNT_OF(substitutions); i++)
        if (substitutions[i].code_point == code_point)
            return substitutions[i].typed;
    return code_point != '\n' && code_point != '\t' && display_is_hidden(code_point) ? "" : NULL;
}

static bool is_code(const struct typed *typed, size_t start, size_t end)
{
    for (size_t i = 0; i < typed->mark_count; i++) {
        const struct mark *mark = &typed->marks[i];

        if (mark->kind <= MARK_BLOCK && mark->start <= start && mark->end >= end)
            return true;
    }
    return false;
}

/* A mark that reaches beyond `start` or `end` is cut there. Returns whether any is at this place. */
static bool restore_markers(const struct typed *typed, size_t start, size_t end, size_t at, struct buffer *out)
{
    bool found = false;

    /* Inner marks close first, and all close before any opens. */
    for (size_t step = 0; step < 2 * typed->mark_count; step++) {
        bool closing = step < typed->mark_count;
        const struct mark *mark = &typed->marks[closing ? typed->mark_count - 1 - step : step - typed->mark_count];
        size_t first = mark->start > start ? mark->start : start;
        size_t last = mark->end < end ? mark->end : end;

        if (first < last && at == (closing ? last : first)) {
            buffer_add_text(out, markers[mark->kind]);
            found = true;
        }
    }
    return found;
}

bool typed_read(const struct typed *typed, size_t from, struct buffer *received, struct buffer *corrected)
{
    const char *text = buffer_text(&typed->text);
    size_t end = typed->text.length;
    size_t start = from < end ? from + strspn(text + from, BLANKS) : end;
    bool rewritten = false;

    while (end > start && strchr(BLANKS, text[end - 1]))
        end--;
    buffer_add(received, text + start, end - start);
    if (is_code(typed, start, end)) {
        buffer_add(corrected, text + start, end - start);
        return false;
    }
    for (size_t at = start; at < end;) {
        uint32_t code_point = 0;
        size_t width = utf8_decode(text + at, end - at, &code_point);
        const char *original = width ? original_of(code_point) : "";

        width += !width;
        rewritten |= restore_markers(typed, start, end, at, corrected);
        if (original && !is_code(typed, at, at + width)) {
            buffer_add_text(corrected, original);
            rewritten = true;
        } else {
            buffer_add(corrected, text + at, width);
        }
        at += width;
    }
    return restore_markers(typed, start, end, end, corrected) || rewritten;
}

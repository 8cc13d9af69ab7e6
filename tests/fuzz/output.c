/* A command's output on its way to a person: masking, cleaning, and Markdown. */
#include "engine/base/display.h"
#include "engine/base/redact.h"
#include "processes/command/format/mask.h"
#include "tests/fuzz/targets.h"

#include <cmark.h>

enum { SECRET_COUNT = 3 };

static void collect(void *out, const char *bytes, size_t length)
{
    buffer_add(out, bytes, length);
}

static void mask_naively(const char *const *secrets, const char *bytes, size_t length, struct buffer *out)
{
    AUTO_FREE char *covered = xcalloc(length + 1, 1);

    for (; *secrets; secrets++)
        for (size_t at = 0, size = strlen(*secrets); at + size <= length; at++)
            if (memcmp(bytes + at, *secrets, size) == 0)
                memset(covered + at, 1, size);
    for (size_t at = 0; at < length; at++) {
        if (!covered[at])
            buffer_add_char(out, bytes[at]);
        else if (at == 0 || !covered[at - 1])
            buffer_add_text(out, MASK_TEXT);
    }
}

/* The first lines are the secrets, and the rest is the stream. */
void fuzz_mask(const char *bytes, size_t length)
{
    char *secrets[SECRET_COUNT + 1] = {0};
    AUTO_BUFFER expected = {0};
    const char *end = NULL;

    for (size_t i = 0; i < SECRET_COUNT && (end = memchr(bytes, '\n', length)); i++) {
        secrets[i] = xstrndup(bytes, strnlen(bytes, (size_t)(end - bytes)));
        length -= (size_t)(end + 1 - bytes);
        bytes = end + 1;
    }
    mask_naively((const char *const *)secrets, bytes, length, &expected);
    for (const size_t *piece = (const size_t[]){1, 3, 7, MIB, 0}; *piece; piece++) {
        AUTO_BUFFER masked = {0};
        struct mask *mask = mask_new((const char *const *)secrets, collect, &masked);

        for (size_t at = 0; at < length; at += *piece)
            mask_feed(mask, bytes + at, length - at < *piece ? length - at : *piece);
        mask_flush(mask);
        mask_free(mask);
        EXPECT(same_bytes(&masked, expected.data, expected.length));
    }
    for (size_t i = 0; secrets[i]; i++)
        free(secrets[i]);
}

/* Valid, inert on a terminal but for `layout`, and unchanged by a second pass. */
static char *shown_by(void (*add)(struct buffer *, const char *, size_t), const char *bytes, size_t length,
                      const char *layout)
{
    struct buffer shown = {0};
    AUTO_BUFFER again = {0};

    add(&shown, bytes, length);
    EXPECT(utf8_is_clean(buffer_text(&shown), shown.length));
    for (size_t at = 0; at < shown.length;) {
        uint32_t point = 0;

        at += utf8_decode(shown.data + at, shown.length - at, &point);
        EXPECT(point >= ' ' || strchr(layout, (int)point));
        EXPECT((point < 0x7f || point >= 0xa0) && point != 0x202e && point != 0x2066);
    }
    add(&again, buffer_text(&shown), shown.length);
    EXPECT(same_bytes(&again, shown.data, shown.length));
    return buffer_release(&shown);
}

/* CommonMark's reference parser must find the text in one block, and what follows it outside. */
static void check_block(const char *text)
{
    AUTO_BUFFER markdown = {0};
    AUTO_FREE char *expected = xasprintf("%s%s", text, !text[0] || text_ends_with(text, "\n") ? "" : "\n");

    markdown_add_code_block(&markdown, "text", text);
    bool is_fenced = markdown.data[0] == '`';
    buffer_add_text(&markdown, "after\n");

    cmark_node *document = cmark_parse_document(markdown.data, markdown.length, CMARK_OPT_DEFAULT);
    cmark_node *block = cmark_node_first_child(document);
    EXPECT(cmark_node_get_type(block) == CMARK_NODE_CODE_BLOCK);
    /* An indented block loses blank lines at its ends. */
    EXPECT(!is_fenced || text_equal(cmark_node_get_literal(block), expected));
    EXPECT(cmark_node_next(block) == cmark_node_last_child(document));
    EXPECT(text_equal(cmark_node_get_literal(cmark_node_first_child(cmark_node_next(block))), "after"));
    cmark_node_free(document);
}

static void check_span(const char *line)
{
    AUTO_BUFFER markdown = {0};

    buffer_add_text(&markdown, "a ");
    markdown_add_code_span(&markdown, line);

    cmark_node *document = cmark_parse_document(markdown.data, markdown.length, CMARK_OPT_DEFAULT);
    cmark_node *span = cmark_node_next(cmark_node_first_child(cmark_node_first_child(document)));
    EXPECT(cmark_node_get_type(span) == CMARK_NODE_CODE && !cmark_node_next(span));
    EXPECT(!line[0] || strstr(markdown.data, "<U+0060>") || text_equal(cmark_node_get_literal(span), line));
    cmark_node_free(document);
}

void fuzz_output(const char *bytes, size_t length)
{
    AUTO_FREE char *plain = shown_by(display_add_plain, bytes, length, "\n\t");
    AUTO_FREE char *visible = shown_by(display_add_visible, bytes, length, "\n\t");
    AUTO_FREE char *line = shown_by(display_add_line, bytes, length, "");
    AUTO_FREE char *redacted = redact_text(visible);

    check_block(plain);
    check_block(visible);
    check_span(line);
    EXPECT(text_equal(redacted, visible) || strstr(redacted, REDACTED));
}

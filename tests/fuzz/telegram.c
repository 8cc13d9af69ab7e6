/* An update from Telegram, and its text on the way back there. */
#include "extensions/chat/buttons.h"
#include "extensions/chat/prose.h"
#include "extensions/telegram/render.h"
#include "extensions/telegram/update.h"
#include "tests/fuzz/targets.h"

enum { CLIP_UNITS = 200 };

static bool is_clean(const struct buffer *text)
{
    return utf8_is_clean(buffer_text(text), text->length);
}

static void check_text(const json_t *message, const struct update *update)
{
    const struct incoming *incoming = &update->incoming;
    const struct typed *typed = &incoming->typed;
    AUTO_BUFFER received = {0};
    AUTO_BUFFER corrected = {0};

    /* Only a person's own, new words may become a command. */
    EXPECT(message && !json_get(message, "forward_origin") && !json_get(message, "via_bot"));
    EXPECT(!update->user_id || update->user_id == json_get_integer(json_get(message, "from"), "id"));
    EXPECT(!update->user_id || !json_get(message, "sender_chat"));
    EXPECT(is_clean(&typed->text) && incoming->argument_at <= typed->text.length && incoming->sent_ms > 0);
    for (const struct mark *mark = typed->marks; mark < typed->marks + typed->mark_count; mark++)
        EXPECT(mark->start < mark->end && mark->end <= typed->text.length);

    bool rewritten = typed_read(typed, incoming->argument_at, &received, &corrected);
    EXPECT(is_clean(&received) && is_clean(&corrected));
    EXPECT(strstr(buffer_text(&typed->text) + incoming->argument_at, buffer_text(&received)));
    EXPECT(rewritten || same_bytes(&corrected, received.data, received.length));
}

/* Every '<' and '&' in the HTML is the renderer's own, and the message fits. */
static void check_reply(const char *text)
{
    static const char *const markup[] = {
        "<b>",  "</b>", "<code>", "</code>", "<pre>", "</pre>", "<code class=\"language-diff\">",
        "&lt;", "&gt;", "&amp;",  NULL};
    AUTO_JSON *prose = json_array();
    AUTO_BUFFER html = {0};

    prose_add_markdown(prose, text);
    prose_quote(prose, STYLE_CODE, text, 20);
    prose_clip(prose, CLIP_UNITS);
    render_html(&html, prose);
    EXPECT(prose_length(prose) <= CLIP_UNITS && is_clean(&html));
    for (const char *at = buffer_text(&html); (at = strpbrk(at, "<&")); at++) {
        const char *const *known = markup;

        while (*known && !text_starts_with(at, *known))
            known++;
        EXPECT(*known);
    }
}

void fuzz_telegram(const char *bytes, size_t length)
{
    struct error err = {0};
    AUTO_JSON *item = json_read(bytes, length, &err);
    AUTO_JSON *as_text = json_text_n(bytes, length);
    AUTO(update_clear) struct update update;

    update_read(item, &(struct bot_identity){1, "bot"}, &update);
    if (update.incoming.kind == INCOMING_TEXT)
        check_text(json_get(item, "message"), &update);

    struct button button = button_parse(update.incoming.data);
    EXPECT(!button.kind ||
           (strstr(update.incoming.data, button.subject) && strstr(update.incoming.data, button.choice)));
    check_reply(json_string_value(as_text));
}

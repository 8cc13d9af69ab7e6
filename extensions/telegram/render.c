#include "extensions/telegram/render.h"

#include "extensions/chat/prose.h"

static const struct {
    const char *open, *close;
} tags[] = {
    [STYLE_PLAIN] = {"", ""},
    [STYLE_BOLD] = {"<b>", "</b>"},
    [STYLE_CODE] = {"<code>", "</code>"},
    [STYLE_BLOCK] = {"<pre>", "</pre>"},
    [STYLE_DIFF] = {"<pre><code class=\"language-diff\">", "</code></pre>"},
};

void render_html(struct buffer *out, const json_t *prose)
{
    for (size_t i = 0; i < json_array_size(prose); i++) {
        const json_t *span = json_array_get(prose, i);

        buffer_add_text(out, tags[prose_style(span)].open);
        for (const char *at = json_get_text(span, "text"); *at; at++) {
            if (strchr("<>&", *at))
                buffer_add_text(out, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
            else
                buffer_add_char(out, *at);
        }
        buffer_add_text(out, tags[prose_style(span)].close);
    }
}

json_t *render_keyboard(const json_t *buttons)
{
    if (json_array_size(buttons) == 0)
        return NULL;
    json_t *rows = json_array();

    for (size_t i = 0; i < json_array_size(buttons); i++) {
        json_t *row = json_array();

        for (size_t j = 0; j < json_array_size(json_array_get(buttons, i)); j++) {
            const json_t *button = json_array_get(json_array_get(buttons, i), j);

            json_push(row, json_pack("{sO sO}", "text", json_get(button, "label"), "callback_data",
                                     json_get(button, "data")));
        }
        json_push(rows, row);
    }
    return json_pack("{so}", "inline_keyboard", rows);
}

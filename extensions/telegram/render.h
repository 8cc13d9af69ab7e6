/* Prose and buttons in Telegram's terms. Pure. */
#pragma once

#include "engine/base/json.h"

/* For parse_mode HTML. */
void render_html(struct buffer *out, const json_t *prose);
/* A reply_markup, or NULL for no buttons. */
json_t *render_keyboard(const json_t *buttons);

/* Reads one of getUpdates' items, whatever it holds. Pure. */
#pragma once

#include "extensions/chat/incoming.h"

enum { PRESS_ID_SIZE = 64 };

struct bot_identity {
    int64_t id;
    char username[NAME_SIZE];
};

struct update {
    int64_t id;
    int64_t chat_id;
    bool is_forum;
    bool is_private;
    int64_t user_id;              /* 0 for an anonymous admin, a channel or a bot */
    int64_t migrated_to;          /* the chat's new id */
    char press_id[PRESS_ID_SIZE]; /* of a callback query, which wants an answer */
    /* All but its actor and refusal. Edits, forwards, and commands for other bots are INCOMING_NOTHING. */
    struct incoming incoming;
};

void update_read(const json_t *item, const struct bot_identity *bot, struct update *out);
/* Leaves it zeroed. */
void update_clear(struct update *update);

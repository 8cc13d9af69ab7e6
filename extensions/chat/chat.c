#include "engine/base/loop.h"
#include "engine/engine.h"
#include "extensions/chat/courier.h"
#include "extensions/chat/follower.h"
#include "extensions/chat/listener.h"
#include "extensions/chat/narrator.h"

#define SERVICE "service"

enum { HEADING_ROOM = 128 };

/* Every part starts its next step from here, so none runs ahead of what is stored. */
static void on_settled(void *arg)
{
    struct chat *chat = arg;

    if (!ledger_is_settled(chat->ledger))
        return;
    follower_step(chat->follower);
    narrator_step(chat->narrator);
    if (chat->options.service->settled(chat->options.arg))
        courier_step(chat->courier);
}

struct chat *chat_open(const struct chat_options *options)
{
    struct chat *chat = NEW(struct chat);

    chat->options = *options;
    json_incref(options->mirror);
    chat->ledger = ledger_open(options->engine, options->service->name, on_settled, chat);
    chat->wake = timer_new(engine_base(options->engine), on_settled, chat);
    chat->follower = follower_new(chat);
    chat->narrator = narrator_new(chat);
    chat->courier = courier_new(chat);
    chat->listener = listener_new(chat);
    return chat;
}

void chat_close(struct chat *chat)
{
    listener_free(chat->listener);
    courier_free(chat->courier);
    narrator_free(chat->narrator);
    follower_free(chat->follower);
    timer_free(chat->wake);
    ledger_close(chat->ledger);
    json_decref(chat->options.mirror);
    free(chat);
}

void chat_wake(struct chat *chat)
{
    timer_soon(chat->wake);
}

void chat_set_layout(struct chat *chat, enum chat_layout layout)
{
    chat->layout = layout;
}

void chat_set_mirror(struct chat *chat, json_t *mirror)
{
    json_decref(chat->options.mirror);
    chat->options.mirror = json_incref(mirror);
    follower_reconsider(chat->follower);
}

void chat_moved(struct chat *chat)
{
    static const char *const threaded[] = {FOLLOWED, POSTS};
    AUTO_JSON *shown = json_copy(ledger_table(chat->ledger, SHOWN));
    const char *id = NULL;
    json_t *record = NULL;

    json_object_foreach (shown, id, record)
        ledger_put(chat->ledger, SHOWN, id, NULL);
    for (size_t i = 0; i < COUNT_OF(threaded); i++) {
        json_object_foreach (ledger_table(chat->ledger, threaded[i]), id, record) {
            ledger_set(chat->ledger, threaded[i], id, "thread", NULL);
            ledger_set(chat->ledger, threaded[i], id, "threadless", NULL);
        }
    }
}

size_t chat_backlog(const struct chat *chat)
{
    return json_object_size(ledger_table(chat->ledger, POSTS));
}

const json_t *chat_recall(const struct chat *chat, const char *key)
{
    return ledger_get(chat->ledger, SERVICE, key);
}

void chat_remember(struct chat *chat, const char *key, json_t *value)
{
    ledger_put(chat->ledger, SERVICE, key, value);
}

struct task *chat_new_task(struct chat *chat, const struct task_def *def, void *arg)
{
    return task_new(chat->options.engine, chat->ledger, chat->options.service->name, def, arg);
}

size_t chat_post_limit(const struct chat *chat)
{
    return chat->options.service->message_limit - HEADING_ROOM;
}

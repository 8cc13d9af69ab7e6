#include "extensions/chat/courier.h"

#include "engine/base/display.h"
#include "engine/base/log.h"
#include "extensions/chat/attachment.h"
#include "extensions/chat/follower.h"

#include <inttypes.h>

enum { MERGED_POSTS_MAX = 24, REPLIES_MAX = 200, TITLE_BYTES = 100, COPIES_MAX = 8 };

struct courier {
    struct chat *chat;
    struct attachment *attachment;
    int64_t last_number;

    /* The delivery under way. */
    struct delivery delivery;
    json_t *ids; /* of its posts; NULL when there is none */
    json_t *first;
    json_t *last;
    json_t *prose;
    struct buffer name;
};

static json_t *posts_of(const struct chat *chat)
{
    return ledger_table(chat->ledger, POSTS);
}

static enum post_kind kind_of(const json_t *post)
{
    return (enum post_kind)json_get_integer(post, "kind");
}

static const char *lane_of(const json_t *post)
{
    return json_get(post, "process") ? json_get_text(post, "process") : "";
}

size_t courier_count(const struct chat *chat, const char *process)
{
    const char *id = NULL;
    json_t *post = NULL;
    size_t count = 0;

    json_object_foreach (posts_of(chat), id, post)
        count += text_equal(lane_of(post), process ? process : "");
    return count;
}

static int64_t next_number(struct courier *courier)
{
    const char *id = NULL;
    json_t *post = NULL;
    int64_t number = 0;

    if (!courier->last_number)
        json_object_foreach (posts_of(courier->chat), id, post)
            if (text_to_integer(id, &number))
                courier->last_number = number;
    return ++courier->last_number;
}

void courier_post(struct chat *chat, struct post post)
{
    if (post.kind == POST_MESSAGE && json_array_size(post.prose) == 0)
        return;
    if (!post.process && courier_count(chat, NULL) >= REPLIES_MAX) {
        log_warning("%s: a reply is dropped, because %d are waiting to be sent", chat->options.service->name,
                    REPLIES_MAX);
        return;
    }
    AUTO_FREE char *id = xasprintf("%016" PRId64, next_number(chat->courier));

    prose_clip(post.prose, chat_post_limit(chat));
    ledger_put(chat->ledger, POSTS, id,
               json_pack("{si si ss* sI sO* sO* sb ss* ss*}", "kind", (int)post.kind, "urgency", (int)post.urgency,
                         "process", post.process, "thread", (json_int_t)post.thread, "prose", post.prose, "buttons",
                         json_array_size(post.buttons) ? post.buttons : NULL, "fleeting", post.fleeting, "turn",
                         post.turn, "stream", post.stream));
}

/* An approval may not be in the outbox yet, because it waits for room behind its process's other posts. */
static int64_t urgency_of(const struct chat *chat, const json_t *post)
{
    return follower_awaits_approval(chat, lane_of(post)) ? URGENCY_APPROVAL : json_get_integer(post, "urgency");
}

/* The first post of the lane that holds the most urgent one, or NULL. */
static const char *choose(const struct chat *chat)
{
    const json_t *best = NULL;
    const char *id = NULL;
    json_t *post = NULL;

    json_object_foreach (posts_of(chat), id, post)
        if (!best || urgency_of(chat, post) > urgency_of(chat, best))
            best = post;
    json_object_foreach (posts_of(chat), id, post)
        if (text_equal(lane_of(post), lane_of(best)))
            return id;
    return NULL;
}

/* A message that shows a request stands alone, since it is edited later. */
static bool can_follow(const json_t *earlier, const json_t *post)
{
    return kind_of(post) == POST_MESSAGE && !json_get(post, "turn") && !json_get(earlier, "turn") &&
           (!json_get(earlier, "buttons") || json_get_boolean(earlier, "fleeting")) &&
           json_get_integer(earlier, "thread") == json_get_integer(post, "thread");
}

static void merge_following(struct courier *courier, const char *first_id)
{
    json_t *posts = posts_of(courier->chat);

    for (void *at = json_object_iter_at(posts, first_id); (at = json_object_iter_next(posts, at));) {
        json_t *post = json_object_iter_value(at);

        if (!text_equal(lane_of(post), lane_of(courier->first)))
            continue;
        if (!can_follow(courier->last, post) || json_array_size(courier->ids) == MERGED_POSTS_MAX ||
            prose_length(courier->prose) + 2 + prose_length(json_get(post, "prose")) >
                courier->chat->options.service->message_limit)
            return;
        prose_break(courier->prose);
        prose_add(courier->prose, STYLE_PLAIN, "\n");
        json_array_extend(courier->prose, json_get(post, "prose"));
        json_push(courier->ids, json_text(json_object_iter_key(at)));
        json_decref(courier->last);
        courier->last = json_incref(post);
    }
}

static void end_delivery(struct courier *courier)
{
    json_decref(courier->ids);
    json_decref(courier->first);
    json_decref(courier->last);
    json_decref(courier->prose);
    buffer_free(&courier->name);
    courier->ids = courier->first = courier->last = courier->prose = NULL;
}

static void remove_posts(struct courier *courier)
{
    for (size_t i = 0; i < json_array_size(courier->ids); i++)
        ledger_put(courier->chat->ledger, POSTS, json_string_value(json_array_get(courier->ids, i)), NULL);
    attachment_drop(courier->attachment);
}

static json_t *copies_of(const struct courier *courier)
{
    return ledger_get(courier->chat->ledger, SHOWN, json_get_text(courier->first, "turn"));
}

/* Returns false if there is nothing to deliver yet, or at all. */
static bool prepare(struct courier *courier, const char *id, const json_t *followed)
{
    struct delivery *delivery = &courier->delivery;
    const json_t *post = courier->first;
    const char *title = json_get_text(followed, "title");
    enum post_kind kind = kind_of(post);

    if (title)
        display_add_line(&courier->name, title, strlen(title));
    buffer_set_length(&courier->name,
                      utf8_prefix_length(buffer_text(&courier->name), courier->name.length, TITLE_BYTES));
    delivery->name = buffer_text(&courier->name);
    if (kind == POST_CLOSE || kind == POST_REOPEN || kind == POST_RENAME) {
        delivery->kind = kind == POST_CLOSE    ? DELIVER_CLOSE_THREAD
                         : kind == POST_REOPEN ? DELIVER_REOPEN_THREAD
                                               : DELIVER_RENAME_THREAD;
        if (!delivery->thread)
            remove_posts(courier);
        return delivery->thread != 0;
    }
    if (followed && !delivery->thread && courier->chat->layout == CHAT_THREADS && !json_get(followed, "threadless")) {
        delivery->kind = DELIVER_NEW_THREAD;
        return true;
    }
    if (followed && !delivery->thread) {
        prose_add(courier->prose, STYLE_BOLD, buffer_text(&courier->name));
        prose_break(courier->prose);
    }
    json_array_extend(courier->prose, json_get(post, "prose"));
    if (kind == POST_DOCUMENT)
        return attachment_fill(courier->attachment, post, delivery, courier->prose);

    /* With no message left to edit, the answer is said in a new one. */
    delivery->message = kind == POST_EDIT ? json_integer_value(json_array_get(copies_of(courier), 0)) : 0;
    delivery->kind = delivery->message ? DELIVER_EDIT : DELIVER_MESSAGE;
    merge_following(courier, id);
    delivery->buttons = json_get(courier->last, "buttons");
    return true;
}

void courier_step(struct courier *courier)
{
    struct chat *chat = courier->chat;
    const char *id = courier->ids || attachment_is_busy(courier->attachment) ? NULL : choose(chat);

    if (!id)
        return;
    json_t *post = ledger_get(chat->ledger, POSTS, id);
    const json_t *followed = ledger_get(chat->ledger, FOLLOWED, json_get_text(post, "process"));

    courier->ids = json_pack("[s]", id);
    courier->first = json_incref(post);
    courier->last = json_incref(post);
    courier->prose = json_array();
    courier->delivery =
        (struct delivery){.thread = json_get_integer(followed ? followed : post, "thread"), .prose = courier->prose};
    if (prepare(courier, id, followed))
        chat->options.service->deliver(chat->options.arg, &courier->delivery);
    else
        end_delivery(courier);
}

/* Takes the oldest copy off the list, or adds `message`. Returns how many are listed then. */
static size_t change_copies(struct courier *courier, int64_t message)
{
    json_t *copies = copies_of(courier) ? json_copy(copies_of(courier)) : json_array();

    if (!message || json_array_size(copies) == COPIES_MAX)
        json_array_remove(copies, 0);
    if (message)
        json_push(copies, json_integer(message));
    size_t count = json_array_size(copies);
    ledger_put(courier->chat->ledger, SHOWN, json_get_text(courier->first, "turn"), count ? json_incref(copies) : NULL);
    json_decref(copies);
    return count;
}

/* Under the same id, so that it keeps its place in the order. */
static void replace_document(struct courier *courier)
{
    const json_t *post = courier->first;

    ledger_put(courier->chat->ledger, POSTS, json_string_value(json_array_get(courier->ids, 0)),
               json_pack("{si sO sO so}", "kind", (int)POST_MESSAGE, "urgency", json_get(post, "urgency"), "process",
                         json_get(post, "process"), "prose", attachment_stand_in(post)));
    attachment_drop(courier->attachment);
}

static void record_result(struct courier *courier, enum delivery_result result, int64_t id)
{
    struct ledger *ledger = courier->chat->ledger;
    const struct delivery *delivery = &courier->delivery;
    const char *process = json_get_text(courier->first, "process");

    if (delivery->kind == DELIVER_NEW_THREAD) {
        ledger_set(ledger, FOLLOWED, process, result == DELIVERY_DONE ? "thread" : "threadless",
                   result == DELIVERY_DONE ? json_integer(id) : json_true());
    } else if (delivery->kind == DELIVER_EDIT) {
        if (change_copies(courier, 0) == 0 && result == DELIVERY_DONE)
            remove_posts(courier);
    } else if (result == DELIVERY_THREAD_GONE && delivery->thread) {
        ledger_set(ledger, FOLLOWED, process, "thread", NULL);
        for (size_t i = 0; i < json_array_size(courier->ids); i++)
            ledger_set(ledger, POSTS, json_string_value(json_array_get(courier->ids, i)), "thread", NULL);
    } else if (delivery->kind == DELIVER_DOCUMENT && result != DELIVERY_DONE) {
        replace_document(courier);
    } else {
        if (result == DELIVERY_DONE && kind_of(courier->first) == POST_MESSAGE && json_get(courier->first, "turn"))
            change_copies(courier, id);
        remove_posts(courier);
    }
}

void chat_delivered(struct chat *chat, enum delivery_result result, int64_t id)
{
    if (result != DELIVERY_LATER)
        record_result(chat->courier, result, id);
    end_delivery(chat->courier);
    chat_wake(chat);
}

struct courier *courier_new(struct chat *chat)
{
    struct courier *courier = NEW(struct courier);

    courier->chat = chat;
    courier->attachment = attachment_new(chat);
    return courier;
}

void courier_free(struct courier *courier)
{
    end_delivery(courier);
    attachment_free(courier->attachment);
    free(courier);
}

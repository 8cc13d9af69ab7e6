/* The feed also names processes that ended long ago, when they are renamed or archived. The horizon
 * keeps those from being told again: it trails the time up to which the feed has been read, a process
 * that is new to us is told only from there on, and one that has ended is remembered until it passes. */
#include "extensions/chat/follower.h"

#include "engine/base/log.h"
#include "engine/graph/access.h"

/* Far more than the nodes' clocks differ. */
#define HORIZON_LAG_MS HOUR_MS
/* A busy server is asked for its changes in batches, and not after each commit. */
#define PACE_MS 100
#define RETRY_MS (5 * SECOND_MS)
/* Only its owner and admins see one, so it is not shown to a whole chat unasked. */
#define PRIVATE_DEFINITION "local_shell_process"

enum { PAGE_CHANGES = 100, PASSED_OVER_MAX = 8192, WAIT_SECONDS = 240 };

struct follower {
    struct chat *chat;
    struct task *task;
    struct table passed_over; /* processes that are not mirrored, to save reading them at each change */
    int64_t opened_ms;
    int64_t delay_ms;
};

/* Someone who reads an approval must see which machine it is about. */
json_t *follower_title(const json_t *process)
{
    return json_textf("%s: %s", json_get_text(process, "node"), json_get_text(process, "title"));
}

static void follow(struct chat *chat, const json_t *process, int64_t from_ms)
{
    if (ledger_get(chat->ledger, FOLLOWED, json_get_text(process, "id")))
        return;
    ledger_put(chat->ledger, FOLLOWED, json_get_text(process, "id"),
               json_pack("{so sO sI}", "title", follower_title(process), "seq", json_get(process, "lastSeq"), "from",
                         (json_int_t)from_ms));
}

void follower_adopt(struct chat *chat, const json_t *process)
{
    follow(chat, process, 0);
}

static bool is_mirrored(const struct chat *chat, const json_t *process)
{
    const char *definition = json_get_text(process, "definition");

    if (ledger_get(chat->ledger, FOLLOWED, json_get_text(process, "parentId")))
        return true;
    return chat->options.mirror ? json_has_text(chat->options.mirror, definition)
                                : !text_equal(definition, PRIVATE_DEFINITION);
}

/* Follows the process if it is mirrored. Returns false if that cannot be told yet. */
static bool consider(struct follower *follower, const char *id, int64_t horizon_ms)
{
    struct chat *chat = follower->chat;

    if (!id || ledger_get(chat->ledger, FOLLOWED, id) || table_get(&follower->passed_over, id))
        return true;
    const struct answer *process =
        task_ask(follower->task, (struct request){.verb = VERB_GET_PROCESS, .actor = ADMIN_ACTOR, .target = id});
    if (!process || process->error.code)
        return process && process->error.code == ERROR_NOT_FOUND;
    /* The feed may name a child before its parent. */
    if (!consider(follower, json_get_text(process->body, "parentId"), horizon_ms))
        return false;
    if (is_mirrored(chat, process->body))
        follow(chat, process->body, horizon_ms);
    else if (!json_get(process->body, "parentId"))
        table_put(&follower->passed_over, id, follower);
    return true;
}

/* Returns false if the change could not be dealt with yet. */
static bool note_change(struct follower *follower, const json_t *change, int64_t horizon_ms)
{
    struct ledger *ledger = follower->chat->ledger;
    const char *id = json_get_text(change, "processId");

    if (!json_get_boolean(change, "deleted") && !consider(follower, id, horizon_ms))
        return false;
    ledger_set(ledger, FOLLOWED, id, "seq", json_incref(json_get(change, "lastSeq")));
    ledger_set(ledger, FOLLOWED, id, "deleted", json_incref(json_get(change, "deleted")));
    return true;
}

/* Finds what waits for a person: on the very first start that is shown too. An approval is noted here
 * because the narrator may be far behind it. Returns false if the list is not there yet. */
static bool note_waiting(struct follower *follower, int64_t horizon_ms)
{
    bool is_first = !ledger_get(follower->chat->ledger, STATE, "feed");
    const struct answer *page = task_ask(
        follower->task, (struct request){.verb = VERB_LIST_PROCESSES,
                                         .actor = ADMIN_ACTOR,
                                         .input = json_pack("{ss si}", "attention", is_first ? "true" : "approval",
                                                            "limit", PAGE_CHANGES)});
    const json_t *processes = page ? json_get(page->body, "items") : NULL;

    if (!processes)
        return false;
    json_t *approvals = json_object();
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);

        if (is_first && is_mirrored(follower->chat, process))
            follow(follower->chat, process, horizon_ms);
        if (text_equal(json_get_text(process, "attention"), "approval"))
            json_put(approvals, json_get_text(process, "id"), json_true());
    }
    ledger_put(follower->chat->ledger, STATE, "approvals", approvals);
    return true;
}

bool follower_awaits_approval(const struct chat *chat, const char *process)
{
    return json_get(ledger_get(chat->ledger, STATE, "approvals"), process) != NULL;
}

static void forget_ended(struct chat *chat, int64_t horizon_ms)
{
    const char *id = NULL;
    json_t *followed = NULL;
    void *next = NULL;

    /* Posts need their process's thread and title. */
    if (chat_backlog(chat) > 0)
        return;
    json_object_foreach_safe(ledger_table(chat->ledger, FOLLOWED), next, id, followed)
    {
        if (json_get(followed, "ended") && json_get_integer(followed, "ended") < horizon_ms)
            ledger_put(chat->ledger, FOLLOWED, id, NULL);
    }
}

static void read_feed(struct task *task, void *arg)
{
    struct follower *follower = arg;
    struct chat *chat = follower->chat;
    const json_t *feed = ledger_get(chat->ledger, STATE, "feed");
    int64_t horizon_ms = feed ? json_get_integer(feed, "horizon") : follower->opened_ms;
    const struct answer *page = task_ask(
        task, (struct request){.verb = VERB_LIST_CHANGES,
                               .actor = ADMIN_ACTOR,
                               .input = json_pack("{ss si}", "cursor", feed ? json_get_text(feed, "cursor") : "now",
                                                  "limit", PAGE_CHANGES),
                               .wait_seconds = feed ? WAIT_SECONDS : 0});

    follower->delay_ms = RETRY_MS;
    if (page && page->error.code)
        log_warning("%s: cannot read the change feed: %s", chat->options.service->name, page->error.message);
    if (!page || page->error.code)
        return;

    const json_t *changes = json_get(page->body, "items");
    bool has_news = !feed;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        if (!note_change(follower, json_array_get(changes, i), horizon_ms))
            return;
        has_news |= ledger_get(chat->ledger, FOLLOWED, json_get_text(json_array_get(changes, i), "processId")) != NULL;
    }
    if (has_news && !note_waiting(follower, horizon_ms))
        return;
    /* A short page may end a round that began before an outage, so only an empty page or a second short one
     * shows that the feed has been read up to the present. */
    int64_t trailing_ms = clock_now_ms() - HORIZON_LAG_MS;
    bool is_current = json_array_size(changes) == 0 ||
                      (json_array_size(changes) < PAGE_CHANGES && json_get_boolean(feed, "caughtUp"));
    if (is_current && trailing_ms > horizon_ms)
        horizon_ms = trailing_ms;
    ledger_put(chat->ledger, STATE, "feed",
               json_pack("{sO sI sb}", "cursor", json_get(page->body, "nextCursor"), "horizon", (json_int_t)horizon_ms,
                         "caughtUp", json_array_size(changes) < PAGE_CHANGES));
    forget_ended(chat, horizon_ms);
    follower->delay_ms = PACE_MS;
}

static void on_feed_read(void *arg)
{
    struct follower *follower = arg;

    if (follower->passed_over.count > PASSED_OVER_MAX)
        follower_reconsider(follower);
    chat_wake(follower->chat);
}

void follower_step(struct follower *follower)
{
    if (!task_is_busy(follower->task))
        task_start(follower->task, follower->delay_ms);
}

void follower_reconsider(struct follower *follower)
{
    table_clear(&follower->passed_over, NULL);
}

struct follower *follower_new(struct chat *chat)
{
    static const struct task_def def = {read_feed, on_feed_read};
    struct follower *follower = NEW(struct follower);

    follower->chat = chat;
    follower->opened_ms = clock_now_ms();
    follower->task = chat_new_task(chat, &def, follower);
    return follower;
}

void follower_free(struct follower *follower)
{
    task_free(follower->task);
    follower_reconsider(follower);
    free(follower);
}

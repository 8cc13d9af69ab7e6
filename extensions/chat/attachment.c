#include "extensions/chat/attachment.h"

#include "engine/graph/access.h"
#include "extensions/chat/wording.h"

#include <inttypes.h>

struct attachment {
    struct chat *chat;
    struct task *task;
    json_t *post; /* whose content this is, or NULL */
    char *name;
    struct buffer content;
    int64_t offset;
    bool partial;
    bool done;
};

/* The turn's record has its request, and the tail of a stream whose node cannot be asked. */
static void read_record(struct attachment *attachment, const char *turn_id, const char *stream)
{
    const struct answer *turn =
        task_ask(attachment->task, (struct request){.verb = VERB_GET_TURN, .actor = ADMIN_ACTOR, .target = turn_id});
    const json_t *result = turn ? json_get(turn->body, "result") : NULL;
    AUTO_JSON *prose = json_array();

    if (!turn)
        return;
    buffer_free(&attachment->content);
    if (turn->error.code) {
        buffer_printf(&attachment->content, "This cannot be read any more: %s\n", turn->error.message);
        attachment->partial = true;
    } else if (stream) {
        AUTO_FREE char *truncated = xasprintf("%sTruncated", stream);

        buffer_add_text(&attachment->content, json_get(result, stream) ? json_get_text(result, stream) : "\n");
        attachment->partial = json_get_boolean(result, truncated);
    } else {
        wording_request(prose, turn->body);
        prose_write_plain(&attachment->content, prose);
    }
    attachment->done = true;
}

static void add_piece(struct attachment *attachment, const struct answer *piece)
{
    int64_t next = json_get_integer(piece->body, "nextOffset");
    bool gap = json_get_boolean(piece->body, "gap");
    bool full = attachment->content.length + piece->bytes.length > attachment->chat->options.service->document_limit;

    if (gap)
        buffer_printf(&attachment->content, "\n[%" PRId64 " bytes were not kept]\n", next - attachment->offset);
    else if (!full)
        buffer_add(&attachment->content, buffer_text(&piece->bytes), piece->bytes.length);
    attachment->partial |= gap || full;
    attachment->done = full || json_get_boolean(piece->body, "done") || next <= attachment->offset;
    attachment->offset = next;
}

static void read_piece(struct task *task, void *arg)
{
    struct attachment *attachment = arg;
    const char *turn = json_get_text(attachment->post, "turn");
    const char *stream = json_get_text(attachment->post, "stream");

    if (!stream) {
        read_record(attachment, turn, NULL);
        return;
    }
    const struct answer *piece = task_ask(
        task,
        (struct request){.verb = VERB_QUERY_TURN,
                         .actor = ADMIN_ACTOR,
                         .target = turn,
                         .name = "output",
                         .input = json_pack("{ss sI}", "stream", stream, "offset", (json_int_t)attachment->offset)});
    if (piece && (piece->error.code || (attachment->offset == 0 && !json_get_integer(piece->body, "nextOffset"))))
        read_record(attachment, turn, stream);
    else if (piece)
        add_piece(attachment, piece);
}

static void on_piece_read(void *arg)
{
    struct attachment *attachment = arg;

    if (attachment->done)
        chat_wake(attachment->chat);
    else
        task_start(attachment->task, 0);
}

bool attachment_fill(struct attachment *attachment, const json_t *post, struct delivery *delivery, json_t *caption)
{
    const char *stream = json_get_text(post, "stream");

    if (!json_equal(attachment->post, post)) {
        attachment_drop(attachment);
        attachment->post = json_incref((json_t *)post);
        attachment->name = xasprintf("%s-%s.txt", stream ? stream : "request", json_get_text(post, "turn"));
        task_start(attachment->task, 0);
        return false;
    }
    prose_printf(caption, attachment->partial ? "As much of %s as can be sent" : "The whole of %s",
                 stream ? stream : "the request");
    delivery->kind = DELIVER_DOCUMENT;
    delivery->name = attachment->name;
    delivery->content = &attachment->content;
    return true;
}

json_t *attachment_stand_in(const json_t *post)
{
    const char *stream = json_get_text(post, "stream");
    AUTO_FREE char *command = stream ? xasprintf("turnout logs %s", json_get_text(post, "turn"))
                                     : xasprintf("turnout show %s", json_get_text(post, "process"));
    json_t *prose = json_array();

    prose_printf(prose, "This chat refused the document with %s. Read it in the console, or with ",
                 stream ? stream : "the request");
    prose_add(prose, STYLE_CODE, command);
    return prose;
}

void attachment_drop(struct attachment *attachment)
{
    json_decref(attachment->post);
    free(attachment->name);
    buffer_free(&attachment->content);
    *attachment = (struct attachment){.chat = attachment->chat, .task = attachment->task};
}

bool attachment_is_busy(const struct attachment *attachment)
{
    return task_is_busy(attachment->task);
}

struct attachment *attachment_new(struct chat *chat)
{
    static const struct task_def def = {read_piece, on_piece_read};
    struct attachment *attachment = NEW(struct attachment);

    attachment->chat = chat;
    attachment->task = chat_new_task(chat, &def, attachment);
    return attachment;
}

void attachment_free(struct attachment *attachment)
{
    attachment_drop(attachment);
    task_free(attachment->task);
    free(attachment);
}

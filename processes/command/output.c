/* The `output` query. A stream is kept as a start (the spool's head, or the log) and a tail (in the
 * spool while it runs, then in the turn's record). Whatever lies between the two is a gap. */
#include "processes/command/output.h"

#include "engine/base/clock.h"
#include "engine/base/loop.h"
#include "processes/command/command.h"
#include "processes/command/logs.h"
#include "processes/command/run.h"

#include <errno.h>

#define PIECE_BYTES (256 * KIB)
#define WAIT_MAX_MS (25 * SECOND_MS)
/* Supervisors never wait for the server, so a follower looks for news: often at first, then less. */
#define PAUSE_FIRST_MS 5
#define PAUSE_MAX_MS 100

const struct field command_output_form[] = {
    {.name = "stream", .type = FIELD_CHOICE, .choices = stream_names, .default_text = "stdout"},
    {.name = "offset", .type = FIELD_NUMBER, .whole = true, .max = 0x1p53, .default_text = "0"},
    {.name = "latest", .type = FIELD_BOOLEAN},
    {0},
};

struct reading {
    char *log_path;
    enum stream stream;
    int64_t offset;
    bool latest; /* skip to the stream's last TAIL_BYTES, and over any gap */

    struct buffer bytes;
    int64_t gap_end; /* 0 if there is no gap */
    int failure;     /* an errno */
};

struct follower {
    LIST_ENTRY(follower) link;
    struct runner *runner;
    struct inquiry *inquiry;
    struct timer *timer;
    int64_t pause_ms;
    int64_t deadline_ms;
};

static struct reading reading_for(const struct runner *runner, const struct inquiry *inquiry)
{
    return (struct reading){.log_path = logs_path(runner->logs, inquiry->process->id, inquiry->turn->id),
                            .stream = (enum stream)text_index(stream_names, json_get_text(inquiry->input, "stream")),
                            .offset = json_get_integer(inquiry->input, "offset"),
                            .latest = json_get_boolean(inquiry->input, "latest")};
}

static void reading_free(struct reading *reading)
{
    free(reading->log_path);
    buffer_free(&reading->bytes);
}

static bool has_news(const struct reading *reading)
{
    return reading->bytes.length > 0 || reading->gap_end > 0 || reading->failure;
}

static void read_log(struct reading *reading)
{
    if (!log_read(reading->log_path, reading->stream, reading->offset, PIECE_BYTES, &reading->bytes))
        reading->failure = errno;
}

static void skip_if_latest(struct reading *reading, int64_t offset)
{
    if (reading->latest && reading->offset < offset)
        reading->offset = offset;
}

/* From bytes that are in memory, and end at `end` in the stream. The log fills what comes before them. */
static void read_up_to(struct reading *reading, const struct buffer *kept, int64_t end)
{
    int64_t start = end - (int64_t)kept->length;

    skip_if_latest(reading, start);
    if (reading->offset < start) {
        read_log(reading);
        reading->gap_end = has_news(reading) ? 0 : start;
    } else if (reading->offset < end) {
        buffer_add(&reading->bytes, kept->data + (reading->offset - start), (size_t)(end - reading->offset));
    }
}

static void read_live(struct reading *reading, const struct spool *spool)
{
    AUTO_BUFFER kept = {0};
    int64_t end = 0;

    if (reading->latest) {
        int64_t logged = log_length(reading->log_path, reading->stream);

        skip_if_latest(reading, logged - (int64_t)TAIL_BYTES);
        spool_read_tail(spool, reading->stream, &kept, &end);
        if (end > 0 && end >= logged) {
            read_up_to(reading, &kept, end);
            return;
        }
        buffer_set_length(&kept, 0);
        end = 0;
    }
    if (reading->offset < (int64_t)TAIL_BYTES) {
        spool_read_head(spool, reading->stream, &kept);
        read_up_to(reading, &kept, (int64_t)kept.length);
    }
    if (!has_news(reading))
        read_log(reading);
    if (!has_news(reading)) {
        spool_read_tail(spool, reading->stream, &kept, &end);
        read_up_to(reading, &kept, end);
    }
}

/* Returns the stream's length. */
static int64_t read_ended(struct reading *reading, const struct turn *turn)
{
    const char *name = stream_names[reading->stream];
    const json_t *result = json_get(turn->detail, "result");
    const json_t *exact = json_get(turn->memo, name);
    const char *text = json_get_text(result, name);
    AUTO_FREE char *bytes_key = xasprintf("%sBytes", name);
    int64_t total = json_get_integer(result, bytes_key);
    AUTO_BUFFER tail = {0};

    if (exact && !base64_decode(json_get_text(exact, "base64"), &tail))
        buffer_set_length(&tail, 0);
    if (!exact && text)
        buffer_add_text(&tail, text);
    read_up_to(reading, &tail, exact ? json_get_integer(exact, "end") : total);
    if (!has_news(reading) && reading->offset < total)
        reading->gap_end = total;
    return total;
}

/* `total` is -1 while the turn runs. */
static void answer(struct inquiry *inquiry, struct reading *reading, int64_t total)
{
    int64_t next = reading->gap_end ? reading->gap_end : reading->offset + (int64_t)reading->bytes.length;
    struct error err = {0};

    if (reading->failure) {
        error_set(&err, ERROR_OVERLOADED, "cannot read the command's log: %s", strerror(reading->failure));
        inquiry_refuse(inquiry, &err);
        return;
    }
    inquiry_answer(inquiry,
                   json_pack("{sI sb sb}", "nextOffset", (json_int_t)next, "done", total >= 0 && next >= total, "gap",
                             reading->gap_end > 0 && !reading->latest),
                   &reading->bytes);
}

static void follower_end(struct follower *follower, struct reading *reading)
{
    struct inquiry *inquiry = follower->inquiry;

    LIST_REMOVE(follower, link);
    timer_free(follower->timer);
    free(follower);
    answer(inquiry, reading, -1);
}

static void follow(void *arg)
{
    struct follower *follower = arg;
    const struct spool *spool = run_spool(follower->runner, follower->inquiry->turn->id);
    AUTO(reading_free) struct reading reading = reading_for(follower->runner, follower->inquiry);
    bool first_look = follower->pause_ms == 0;

    if (spool)
        read_live(&reading, spool);
    if (has_news(&reading) || clock_elapsed_ms() >= follower->deadline_ms || (!spool && !first_look)) {
        follower_end(follower, &reading);
        return;
    }
    follower->pause_ms = first_look ? PAUSE_FIRST_MS : follower->pause_ms * 2;
    if (follower->pause_ms > PAUSE_MAX_MS)
        follower->pause_ms = PAUSE_MAX_MS;
    timer_set(follower->timer, follower->pause_ms);
}

void command_output_run(struct inquiry *inquiry)
{
    struct runner *runner = runner_get();
    struct error err = {0};

    if (!json_get_boolean(inquiry->turn->detail, "hasOutput")) {
        error_set(&err, ERROR_NOT_FOUND, "the turn %s runs no command, so it has no output", inquiry->turn->name);
        inquiry_refuse(inquiry, &err);
    } else if (turn_has_ended(inquiry->turn)) {
        AUTO(reading_free) struct reading reading = reading_for(runner, inquiry);

        answer(inquiry, &reading, read_ended(&reading, inquiry->turn));
    } else {
        struct follower *follower = NEW(struct follower);
        int64_t wait_ms = inquiry->wait_ms < WAIT_MAX_MS ? inquiry->wait_ms : WAIT_MAX_MS;

        *follower = (struct follower){.runner = runner,
                                      .inquiry = inquiry,
                                      .timer = timer_new(runner->base, follow, follower),
                                      .deadline_ms = clock_elapsed_ms() + wait_ms};
        LIST_INSERT_HEAD(&runner->followers, follower, link);
        follow(follower);
    }
}

void followers_wake(struct runner *runner, const char *turn_id)
{
    struct follower *follower = NULL;

    LIST_FOREACH (follower, &runner->followers, link)
        if (text_equal(follower->inquiry->turn->id, turn_id))
            timer_soon(follower->timer);
}

void followers_dismiss(struct runner *runner)
{
    for (struct follower *follower = LIST_FIRST(&runner->followers), *next = NULL; follower; follower = next) {
        AUTO(reading_free) struct reading reading = reading_for(runner, follower->inquiry);

        next = LIST_NEXT(follower, link);
        follower_end(follower, &reading);
    }
}

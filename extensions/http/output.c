/* A turn's output. With `wait` the reply is one piece; with `follow` it lasts until the turn ends;
 * with neither it is all that there is now. It never crosses a gap. A reply that is known whole
 * before it is sent says in its headers where to go on, and whether there is more to come. */
#include "extensions/http/problem.h"
#include "extensions/http/streams.h"

#include <event2/http.h>
#include <inttypes.h>

#define GATHER_MAX_BYTES (256 * KIB)

static void ask(struct exchange *exchange);

static void refuse_gap(struct exchange *exchange, int64_t next_offset)
{
    struct error err = {0};

    error_set(&err, ERROR_OUTPUT_GONE, "that part of the output was not kept; it goes on at offset %" PRId64,
              next_offset);
    AUTO_JSON *problem = problem_new(problem_status(err.code), &err);
    json_put(problem, "nextOffset", json_integer(next_offset));
    exchange_send_problem(exchange, problem);
}

static void send_gathered(struct exchange *exchange, bool done)
{
    exchange_set_header(exchange, "Turnout-Next-Offset", "%" PRId64, json_get_integer(exchange->input, "offset"));
    exchange_set_header(exchange, "Turnout-Output-Done", done ? "true" : "false");
    exchange_send(exchange, HTTP_OK, BYTES_TYPE, exchange->gathered.data, exchange->gathered.length);
}

static void on_failure(struct exchange *exchange, const struct error *err)
{
    bool passing = err->code == ERROR_DATABASE_UNAVAILABLE || err->code == ERROR_OVERLOADED;

    if (!exchange->streaming)
        exchange_refuse(exchange, err);
    else if (passing && exchange->follow)
        exchange_continue(exchange, &(struct buffer){0}, ask);
    else
        exchange_break(exchange);
}

static void stream_gathered(struct exchange *exchange, bool last)
{
    AUTO_BUFFER bytes = exchange->gathered;

    exchange->gathered = (struct buffer){0};
    if (!exchange_stream(exchange, BYTES_TYPE))
        return;
    if (last) {
        exchange_write(exchange, &bytes);
        exchange_end(exchange);
    } else {
        exchange->wait_seconds = exchange->follow ? STREAM_WAIT_SECONDS : 0;
        exchange_continue(exchange, &bytes, ask);
    }
}

static void on_piece(struct exchange *exchange, const struct reply *reply)
{
    bool gap = json_get_boolean(reply->body, "gap");
    bool done = !gap && json_get_boolean(reply->body, "done");
    bool last = gap || done || exchange->one_piece || (!exchange->follow && reply->bytes.length == 0);

    if (reply->error) {
        on_failure(exchange, reply->error);
        return;
    }
    if (gap && !exchange->streaming && exchange->gathered.length == 0) {
        refuse_gap(exchange, json_get_integer(reply->body, "nextOffset"));
        return;
    }
    if (!gap)
        json_put_copy(&exchange->input, "offset", json_integer(json_get_integer(reply->body, "nextOffset")));
    buffer_add(&exchange->gathered, buffer_text(&reply->bytes), reply->bytes.length);

    if (last && !exchange->streaming)
        send_gathered(exchange, done);
    else if (exchange->streaming || exchange->follow || exchange->gathered.length > GATHER_MAX_BYTES)
        stream_gathered(exchange, last);
    else
        ask(exchange);
}

static void ask(struct exchange *exchange)
{
    exchange_submit(exchange, on_piece);
}

static bool read_flag(const struct exchange *exchange, const char *name, bool *out, struct error *err)
{
    const char *text = json_get_text(exchange->input, name);

    return text_is_blank(text) || text_to_boolean(text, out) || error_add_field(err, name, "must be true or false");
}

/* `latest` may skip ahead, which only the headers of a single piece can show. */
static bool read_mode(struct exchange *exchange, struct error *err)
{
    bool latest = false;

    if (!read_flag(exchange, "follow", &exchange->follow, err) || !read_flag(exchange, "latest", &latest, err))
        return false;
    if (latest && exchange->follow)
        return error_add_field(err, "latest", "cannot be used with follow; poll with wait");
    json_object_del(exchange->input, "follow");
    exchange->one_piece = !exchange->follow && (latest || exchange->has_wait);
    if (exchange->follow)
        exchange->wait_seconds = 0;
    return true;
}

void output_serve(struct exchange *exchange)
{
    struct error err = {0};

    if (read_mode(exchange, &err))
        ask(exchange);
    else
        exchange_refuse(exchange, &err);
}

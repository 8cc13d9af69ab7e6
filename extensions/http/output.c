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
    bool last = gap || done || (!exchange->follow && (exchange->has_wait || reply->bytes.length == 0));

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

void output_serve(struct exchange *exchange)
{
    const char *follow = json_get_text(exchange->input, "follow");
    struct error err = {0};

    if (!text_is_blank(follow) && !text_to_boolean(follow, &exchange->follow)) {
        error_add_field(&err, "follow", "must be true or false");
        exchange_refuse(exchange, &err);
        return;
    }
    json_object_del(exchange->input, "follow");
    if (exchange->follow)
        exchange->wait_seconds = 0;
    ask(exchange);
}

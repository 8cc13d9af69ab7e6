/* One request and its reply. An exchange is freed by the function that ends its reply, or when its
 * client leaves; its call is then abandoned, so no callback outlives it. */
#pragma once

#include "engine/request.h"
#include "extensions/http/connection.h"

#define BYTES_TYPE "application/octet-stream"

struct exchange;
typedef void exchange_fn(struct exchange *exchange);
typedef void answer_fn(struct exchange *exchange, const struct reply *reply);

struct exchange {
    struct http_server *server;
    struct evhttp_request *http;
    const char *method; /* "GET" for HEAD too */
    bool head;

    /* What to ask of the engine. */
    enum verb verb;
    const char *surface;
    char *token;
    char *target;
    char *name;
    json_t *input;
    double wait_seconds;
    bool has_wait;

    /* For the output route. */
    bool follow;
    bool one_piece;
    struct buffer gathered;

    /* exchange.c's own. */
    struct connection_user user;
    struct connection *connection;
    struct call *call;
    answer_fn *answered;
    struct timer *timer;
    exchange_fn *next;
    bool streaming;
};

struct exchange *exchange_new(struct http_server *server, struct evhttp_request *http);
/* A request's header, or NULL. */
const char *exchange_header(const struct exchange *exchange, const char *name);
/* Replaces any header of that name in the reply. */
void exchange_set_header(struct exchange *exchange, const char *name, const char *format, ...) PRINTF(3, 4);
void exchange_submit(struct exchange *exchange, answer_fn *answered);

/* Each of these is the whole reply. */
void exchange_send(struct exchange *exchange, int status, const char *content_type, const char *bytes, size_t length);
void exchange_send_json(struct exchange *exchange, int status, const json_t *body);
void exchange_send_problem(struct exchange *exchange, const json_t *problem);
void exchange_refuse(struct exchange *exchange, const struct error *err);
/* The engine's reply as it stands: a problem, JSON, or no content. */
void exchange_relay(struct exchange *exchange, const struct reply *reply);

/* Begins a reply in pieces, unless it has begun. For HEAD it ends the exchange and returns false. */
MUST_CHECK bool exchange_stream(struct exchange *exchange, const char *content_type);
void exchange_write(struct exchange *exchange, const struct buffer *bytes);
/* Writes, and calls `next` once the client has taken it all, so a stream holds one piece at a time.
 * With nothing to write, it pauses for a moment. */
void exchange_continue(struct exchange *exchange, const struct buffer *bytes, exchange_fn *next);
void exchange_end(struct exchange *exchange);
/* Ends a stream so that the client can tell that it is incomplete. */
void exchange_break(struct exchange *exchange);

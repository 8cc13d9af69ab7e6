/* What evhttp leaves unbounded: how many connections there are, how long a client may dawdle, and
 * how many bytes all of them hold together. */
#pragma once

#include "extensions/http/server.h"

struct connection;
struct evhttp_request;

/* The owner of the request that a connection is answering. */
struct connection_user {
    void (*closed)(struct connection_user *user);  /* the connection is gone */
    void (*drained)(struct connection_user *user); /* all that was written has been sent; it must not write */
};

struct connections *connections_new(struct http_server *server);
/* After evhttp_free. Takes NULL. */
void connections_free(struct connections *connections);
size_t connections_count(const struct connections *connections);
/* Whether some reply is yet to be made or sent. */
bool connections_are_busy(const struct connections *connections);

struct connection *connection_take(struct connections *connections, struct evhttp_request *request,
                                   struct connection_user *user);
/* For a reply that may be long in coming: notice at once if the client leaves. */
void connection_watch(struct connection *connection);
/* Call it before the last write of a reply, which may free the connection. */
void connection_release(struct connection *connection);
/* Sends what was written and then closes, so that the client sees an unfinished reply. */
void connection_break(struct connection *connection);

/* Writes a 503 to a socket that is about to be closed. */
void connection_refuse_socket(int fd, const char *detail);

/* A bare connection to a test server, for what an HTTP library will not send or cannot leave half-done. */
#pragma once

#include "tests/support/postgres.h"
#include "tests/support/server.h"

#define SHELL_CONFIG "extension_loading: {sources: [local-shell]}\ncommands: {shell: [bash, -c]}\n"

struct wire {
    int fd;
    const char *received; /* all of it so far */
    size_t length;
};

struct wire wire_open(const struct server *server);
/* False once the server has closed the connection. */
bool wire_send(const struct wire *wire, const char *text);
/* Sends an HTTP/1.1 request as the admin, below /api/v1. Each of `headers` ends in \r\n. */
struct wire wire_request(const struct server *server, const char *method, const char *path, const char *headers,
                         const char *body);
/* Reads until `text` has come. */
void wire_await(struct wire *wire, const char *text);
/* Reads until the server closes the connection, and gives all that came. */
const char *wire_finish(struct wire *wire);
bool wire_is_closed(const struct wire *wire);

/* Without the line's end; "(absent)" if there is none. */
const char *header_of(const char *reply, const char *name);
struct response get(const struct server *server, const char *token, const char *path);
/* A gauge or counter, by its name and labels; -1 if there is none. */
double metric(const struct server *server, const char *sample);

/* Launches a local shell, and gives its path. */
const char *open_shell(const struct server *server, const char *token);
/* The reply to run_command. */
json_t *run_in(const struct server *server, const char *shell, const char *command, int wait_seconds);
/* Shell text that goes on once open_gate has been called with that name. */
const char *at_gate(const char *name);
void open_gate(const char *name);

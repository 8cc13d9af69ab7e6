/* The real `turnout` program, as a server and as a client. A server that is still running when its
 * test ends is stopped, and must exit with 0, which is how a sanitizer's finding fails the test. */
#pragma once

#include "engine/base/subprocess.h"
#include "tests/support/suite.h"

struct server {
    const char *name; /* of the node */
    const char *state_dir;
    const char *config_path;
    const char *home;
    const char *log_path;
    const char *database_url; /* NULL for the private cluster */
    const char *listen;
    const char *url;           /* http://127.0.0.1:PORT */
    const char *variables[16]; /* more "NAME=value" for its environment */
    const char *token;         /* the admin's, once it is ready */
    int port;
    pid_t pid; /* 0 while it is not running */
};

/* Sets one up without starting it. With a NULL `config` it writes its starter. */
struct server *server_new(const char *name, const char *database_url, const char *config);
void server_spawn(struct server *server);
/* Spawns it, and waits until it is ready. */
void server_start(struct server *server);
/* A ready server, named "main", on a new database. */
struct server *server_with(const char *config);
/* Its exit status, or 128 + the signal. */
int server_wait(struct server *server);
/* SIGTERM; it must exit with 0. */
void server_stop(struct server *server);
void server_kill(struct server *server);
const char *server_log(const struct server *server);
const char *spool_of(const struct server *server, const json_t *turn);
void servers_stop_all(void);

/* A new token for the actor. */
const char *server_token(const struct server *server, const char *actor);

struct exchange {
    const char *method;
    const char *path;  /* below /api/v1, unless it starts with "//" */
    const char *token; /* NULL for the admin's; "" for none */
    const char *key;
    const char *body;
    const char *const *headers;
};

/* Kept until the test ends. */
struct response {
    long status; /* 0 if no reply came */
    json_t *json;
    const char *body;
    size_t length;
    const char *headers;
    const char *path; /* of the request */
};

struct response http(const struct server *server, struct exchange exchange);
/* These fail the test unless the status is 2xx. A body is JSON in which ' stands for ". */
json_t *accepted_json(struct response response);
json_t *api_get(const struct server *server, const char *token, const char *path);
json_t *api_post(const struct server *server, const char *token, const char *path, const char *body);
/* The same POST, whatever its status; `key` may be NULL. */
struct response api_try(const struct server *server, const char *token, const char *path, const char *key,
                        const char *body);

#define assert_refused(reply, expected_status, expected_code)                                                          \
    do {                                                                                                               \
        struct response refusal_ = (reply);                                                                            \
        ck_assert_msg(refusal_.status == (expected_status), "got %ld: %.2000s", refusal_.status, refusal_.body);       \
        assert_at(refusal_.json, "code", (expected_code));                                                             \
    } while (0)

struct cli_result {
    int status;
    const char *output;
    size_t output_length;
    const char *errors;
};

/* Runs `turnout ARGUMENTS…` against the server, with `token` or else through its state directory. */
struct cli_result cli(const struct server *server, const char *token, const char *const *arguments);

/* What the tests of `serve` and its neighbours share. */
#pragma once

#include "tests/support/postgres.h"
#include "tests/support/server.h"

/* Starts the server, which must exit with 1, and gives what it logged. */
const char *refusal_of(struct server *server);
void wait_until_ready(struct server *server);
/* The URL of the server's private cluster. */
const char *private_url(const struct server *server);
/* The permission bits. */
unsigned mode_of(const char *path);
/* Runs a program, which must succeed, and gives its stdout. */
const char *output_of(const char *const *argv);

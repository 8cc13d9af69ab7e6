/* For a test program in which each test has one server, which its helpers reach without being told. */
#pragma once

#include "tests/support/server.h"

enum { NOBODY = 65534 };

extern struct server *site;

/* Makes a folder for a workspace: under root, it belongs to nobody. */
const char *make_workspace(const char *name);
/* The actor's token there: the same one throughout a test. */
const char *token_of(const char *actor);

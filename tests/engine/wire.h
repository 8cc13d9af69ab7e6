/* A relay between the engine and the test's PostgreSQL, on the bakery's loop, that can be cut. */
#pragma once

#include <stdbool.h>

enum wire_mode {
    WIRE_OPEN,
    WIRE_LOSE_REPLIES,  /* the database hears everything, and the engine nothing */
    WIRE_LOSE_REQUESTS, /* the database hears nothing */
    WIRE_CUT,           /* connections are dropped, and new ones too */
};

/* The same database's URL, through the relay. */
const char *wire_url(const char *url);
void wire_set(enum wire_mode mode);
/* Whether bytes holding `text` were lost since the mode was set. */
bool wire_lost(const char *text);

/* The running PostgreSQL of the private cluster. Only the holder of the state directory's lock has one. */
#pragma once

#include "tools/turnout/server/cluster.h"

struct event_base;
struct postmaster;

/* Starts PostgreSQL, or finds the one that a killed server left, and blocks until it takes connections.
 * With a `base`, that loop restarts it whenever it dies, and it outlives a crash of this program.
 * The cluster must outlive the postmaster. */
struct postmaster *postmaster_start(const struct cluster *cluster, struct event_base *base, struct error *err);
/* Shuts it down, blocking, and frees it. Takes NULL. */
void postmaster_stop(struct postmaster *postmaster);

/* The statements behind engine/upkeep.h. */
#pragma once

#include "engine/store/statement.h"

/* (node) → one row {approval, question, recovery, error} */
extern const struct statement count_attention;
/* (node, seconds, limit) → rows {id} of its processes that ended and have not changed for that long */
extern const struct statement select_expired;
/* (seconds, limit) → one row {processes, rows}. Removes what no running node owns: retired nodes'
 * expired processes, old idempotency keys, and the feed's notes of old deletions. */
extern const struct statement prune_unowned;
extern const struct statement select_deleted; /* a JSON array of process ids */

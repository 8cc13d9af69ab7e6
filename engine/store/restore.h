/* What a database needs after it was loaded from a backup. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/base/error.h"

/* Blocks. Marks every node as behind, so that its unfinished work waits for a person, and restates
 * every process as changed now, since the feed orders changes by the ids of this cluster's
 * transactions. Appends the nodes' names to `nodes`, with commas between them. */
MUST_CHECK bool store_mark_restored(const char *url, struct buffer *nodes, struct error *err);

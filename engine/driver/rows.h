/* Processes and turns as the store's rows, in both directions. */
#pragma once

#include "engine/graph/change.h"
#include "engine/store/commit.h"

void rows_add_change(struct store_write *write, const struct change *change);

/* These replace what `out` held. `row` is {process, turn}, where the turn may be absent. */
void process_from_row(struct process *out, const json_t *row);
void turn_from_row(struct turn *out, const json_t *row);

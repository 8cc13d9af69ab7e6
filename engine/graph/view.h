/* What the API shows of processes and turns. */
#pragma once

#include "engine/graph/definition.h"

/* With a NULL `definition` or `actor`, the process offers no actions. */
json_t *view_process(const struct definition *definition, const struct world *world, const struct actor *actor,
                     const struct process *process);
json_t *view_turn(const char *process_id, const struct turn *turn);

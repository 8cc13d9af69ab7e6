/* The one step function: definition × process × event → change. It does no I/O and reads no clock. */
#pragma once

#include "engine/graph/change.h"

/* Applies the event to a change from change_begin. Further events may be folded into the same
 * change. Only a request is ever refused, and the change must then be discarded. `definition` may
 * be NULL when its extension is not loaded, which leaves little that can be done. */
MUST_CHECK bool decide(struct change *change, const struct definition *definition, const struct world *world,
                       const struct process_event *event, struct error *err);

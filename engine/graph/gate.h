/* The checks that do not depend on I/O: may this actor do that, and may it be done now? */
#pragma once

#include "engine/graph/definition.h"

/* The definition's rule, or, where the definition is not loaded, "the owner or an admin". */
MUST_CHECK bool gate_authorize(const struct attempt *attempt, struct error *err);
/* What the process's state allows, whoever asks. `turn_id` is the turn that the caller saw, or empty. */
MUST_CHECK bool gate_by_state(const struct definition *definition, const struct process *process, enum verb verb,
                              const char *action, const char *turn_id, struct error *err);
/* The state's check, then the definition's own gate. */
MUST_CHECK bool gate_check(const struct attempt *attempt, const char *turn_id, struct error *err);
/* Whether both would pass, for some input. */
bool gate_would_allow(const struct attempt *attempt);

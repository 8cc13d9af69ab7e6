/* Idempotency keys, and the answer to a change, which a repeat gets again. */
#pragma once

#include "engine/admission/call.h"

/* Fills in call->digest from the verb, its target and the body's values. */
void replay_digest(struct call *call);
/* Adds the key, and the answer to another node's mail, where the call has them. */
void replay_add_rows(struct call *call, const struct change *change, struct store_write *write);
/* Replays the first request if the call's key is known, and otherwise runs `otherwise`. */
void replay_or(struct call *call, void (*otherwise)(struct call *call));
/* Answers a change that is stored already, from {processId, turnId, replayed}. */
void replay_answer_stored(struct call *call, const json_t *stored);
void replay_answer_first(struct call *call, const struct change *change);

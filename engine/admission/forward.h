/* Requests that another node must answer. They go through the same door there, with that node's
 * actors and grants. Only a query waits on the owner; all other waiting is done here, on the database. */
#pragma once

#include "engine/admission/call.h"
#include "engine/nodes/mailbox.h"

/* Whether `node` (which may be NULL) is another one. */
bool call_is_for_another(const struct call *call, const char *node);

/* `done` gets the owner's refusal as its error. A change's answer is {processId, turnId, replayed}. */
void forward_call(struct call *call, const char *node, mail_fn *done);
/* Forwards a read, and answers with whatever comes back. */
void forward_read(struct call *call, const char *node);
/* Steals `body`, and answers with it once other nodes' processes in `shown` (one view or an array,
 * inside `body`) have the actions that their owners offer. If an owner is down, they have none. */
void forward_views_and_answer(struct call *call, json_t *body, json_t *shown);

/* The owner's side. */
void forward_receive(struct engine *engine, const char *mail_id, const json_t *request);

/* The server's end of the hand-off socket, and the `turnout-supervisor` at the other. The program is
 * opened once, so a server keeps the version that it started with. One that dies is replaced. */
#pragma once

#include "engine/base/error.h"
#include "processes/command/format/order.h"

struct event_base;
struct helper;

/* The program is in the same folder as `sibling`, or as its target if that is a link. */
struct helper *helper_start(struct event_base *base, const char *sibling, struct error *err);
/* Takes the message's bytes and the descriptors, whatever happens; the spool's may be -1. An order
 * that is lost later closes its pipe with nothing done. */
MUST_CHECK bool helper_send(struct helper *helper, struct buffer *message, int *done_fd, int *spool_fd,
                            struct error *err);
void helper_free(struct helper *helper);

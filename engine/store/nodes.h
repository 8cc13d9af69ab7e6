/* The statements through which nodes deal with each other. */
#pragma once

#include "engine/store/statement.h"

/* A notification's payload is one of these letters, and then a node's name or a mail's id. */
#define NEWS_OF_MAIL "m"
#define NEWS_OF_ANSWER "a"
#define NEWS_OF_ACCESS "g"

extern const struct statement list_nodes;     /* after name, limit */
extern const struct statement publish_access; /* node, access */
extern const struct statement select_access;  /* this node, which is left out */

extern const struct statement send_mail;     /* id, node, request, milliseconds; gives {known, up} */
extern const struct statement open_mail;     /* node */
extern const struct statement answer_mail;   /* id, answer */
extern const struct statement consume_mail;  /* a JSON array of {id, answer} */
extern const struct statement withdraw_mail; /* id; gives {answer} */

extern const struct statement retire_node;       /* node */
extern const struct statement end_its_processes; /* node, actor, message; gives {ended} */

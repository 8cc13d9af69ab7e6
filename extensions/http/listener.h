/* The listening socket. */
#pragma once

#include "extensions/http/server.h"

/* "HOST:PORT" or "[V6]:PORT", into two texts that the caller frees. "off" leaves both NULL. */
MUST_CHECK bool listener_parse(const struct settings *settings, char **host, char **port, struct error *err);
struct listener *listener_open(struct http_server *server, struct error *err);
/* Where a client on this machine reaches it, with no '/' at the end. */
const char *listener_url(const struct listener *listener);
/* Takes NULL. Connections stay open. */
void listener_close(struct listener *listener);

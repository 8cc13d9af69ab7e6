/* Whether a browser's request comes from the console itself. A browser sends the cookie along with
 * whatever another page asks for, and SameSite does not tell one port of a host from another. */
#pragma once

#include "extensions/http/exchange.h"

/* Splits public_url, which may be NULL, as `struct http_server` keeps it. The caller frees both. */
void origin_split_url(const char *url, char **origin, char **prefix);
/* Whether the Host header is a name that no stranger's DNS can point at this server. */
bool origin_host_is_ours(const struct exchange *exchange);
/* With `needs_origin`, a request that does not say where it comes from is refused too. */
MUST_CHECK bool origin_check(const struct exchange *exchange, bool needs_origin, struct error *err);

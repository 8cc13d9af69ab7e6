/* Who is asking: a bearer token or the console's cookie, and the routes that hand out the cookie. */
#pragma once

#include "extensions/http/exchange.h"

/* Sets the exchange's token and surface. The engine judges the token. */
MUST_CHECK bool session_identify(struct exchange *exchange, struct error *err);

void session_create_link(struct exchange *exchange);
void session_create(struct exchange *exchange);
void session_delete(struct exchange *exchange);

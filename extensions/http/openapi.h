/* The API's description. */
#pragma once

#include "extensions/http/exchange.h"

/* Sends the document if the reply shows that the caller is known. */
void openapi_send(struct exchange *exchange, const struct reply *reply);

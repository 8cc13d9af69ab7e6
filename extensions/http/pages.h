/* Serves the pages that other extensions add through http.h. */
#pragma once

#include "extensions/http/exchange.h"

bool pages_find(const struct http_server *server, const char *path, struct http_page *page);
void pages_send(struct exchange *exchange, const struct http_page *page);

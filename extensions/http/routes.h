/* Which request means which verb of the engine. */
#pragma once

struct evhttp_request;

/* evhttp's callback for every request. `arg` is the `struct http_server`. */
void routes_serve(struct evhttp_request *request, void *arg);

/* Lets another extension serve public pages beside the API, such as the web console's files. */
#pragma once

#include "engine/base/buffer.h"

struct extension;

struct http_page {
    const char *content_type;
    const char *const *headers; /* NULL, or name, value, name, value, … NULL; they replace the defaults */
    struct buffer body;         /* freed by the server */
};

/* `path` starts with '/', is still percent-encoded, and has neither the public prefix nor a query.
 * `root` leads from that page back to the top ("./", "../../"), whatever proxy is in front.
 * Returns false if it has no such page. */
typedef bool http_page_fn(void *arg, const char *path, const char *root, struct http_page *page);

/* Call it from `start`. The function is asked about each path that is not the API's, with no token
 * needed. The server takes care of HEAD, other methods, ETag and 304. */
void http_add_pages(const struct extension *extension, http_page_fn *find, void *arg);

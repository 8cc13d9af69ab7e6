#include "extensions/http/pages.h"

#include "engine/base/id.h"

#include <event2/http.h>

enum { TAG_LENGTH = 24 };

bool pages_find(const struct http_server *server, const char *path, struct http_page *page)
{
    AUTO_BUFFER root = {0};

    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        buffer_add_text(&root, "../");
    for (const struct page_source *source = server->pages; source; source = source->next)
        if (source->find(source->arg, path, root.length > 0 ? root.data : "./", page))
            return true;
    return false;
}

void pages_send(struct exchange *exchange, const struct http_page *page)
{
    const char *known_tags = exchange_header(exchange, "If-None-Match");
    char tag[DIGEST_SIZE];

    digest_bytes(buffer_text(&page->body), page->body.length, tag);
    tag[TAG_LENGTH] = '\0';
    exchange_set_header(exchange, "ETag", "\"%s\"", tag);
    exchange_set_header(exchange, "Cache-Control", "no-cache");
    for (const char *const *header = page->headers; header && *header; header += 2)
        exchange_set_header(exchange, header[0], "%s", header[1]);
    if (known_tags && strstr(known_tags, tag))
        exchange_send(exchange, HTTP_NOTMODIFIED, NULL, NULL, 0);
    else
        exchange_send(exchange, HTTP_OK, page->content_type, page->body.data, page->body.length);
}

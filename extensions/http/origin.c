#include "extensions/http/origin.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#define AUTHORITY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-:[]"

static const char *authority_of(const char *url)
{
    return strstr(url, "://") + strlen("://");
}

void origin_split_url(const char *url, char **origin, char **prefix)
{
    const char *path = url ? strchr(authority_of(url), '/') : "/";

    *prefix = xstrndup(path, strlen(path) - 1);
    if (!url)
        return;
    *origin = xstrndup(url, (size_t)(path - url));
    for (char *at = *origin; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (text_ends_with(*origin, text_starts_with(url, "https:") ? ":443" : ":80"))
        *strrchr(*origin, ':') = '\0';
}

/* Without its port or brackets. The caller frees it. */
static char *host_name(const char *authority)
{
    return authority[0] == '[' ? xstrndup(authority + 1, strcspn(authority + 1, "]"))
                               : xstrndup(authority, strcspn(authority, ":"));
}

/* A name under which a browser reaches the server with no proxy in between. */
static bool is_direct_name(const struct http_server *server, const char *name)
{
    struct in6_addr address;

    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1 ||
           strcasecmp(name, "localhost") == 0 || strcasecmp(name, server->host) == 0;
}

bool origin_host_is_ours(const struct exchange *exchange)
{
    const struct http_server *server = exchange->server;
    const char *host = exchange_header(exchange, "Host");

    if (text_is_blank(host) || host[strspn(host, AUTHORITY_CHARACTERS)] != '\0')
        return false;
    AUTO_FREE char *name = host_name(host);
    if (is_direct_name(server, name))
        return true;
    if (!server->public_origin)
        return false;
    /* By default nginx sends the name of its `upstream` block, which has no dot. */
    AUTO_FREE char *public_name = host_name(authority_of(server->public_origin));
    return strcasecmp(name, public_name) == 0 || !strchr(name, '.');
}

static bool is_own_origin(const struct exchange *exchange, const char *origin)
{
    const struct http_server *server = exchange->server;
    const char *host = exchange_header(exchange, "Host");
    AUTO_FREE char *name = host_name(host);

    if (text_equal(origin, server->public_origin))
        return true;
    if (!text_starts_with(origin, "http://") || strcasecmp(authority_of(origin), host) != 0)
        return false;
    return is_direct_name(server, name);
}

bool origin_check(const struct exchange *exchange, bool needs_origin, struct error *err)
{
    const char *host = exchange_header(exchange, "Host");
    const char *origin = exchange_header(exchange, "Origin");
    const char *site = exchange_header(exchange, "Sec-Fetch-Site");

    if (!origin_host_is_ours(exchange))
        return error_set(
            err, ERROR_FORBIDDEN,
            "the console is not served under the name '%.200s'; set public_url to the address in the browser",
            host ? host : "");
    if (origin && !is_own_origin(exchange, origin))
        return error_set(err, ERROR_FORBIDDEN,
                         "a page from %.200s may not use this server; if that is the console, set public_url to it",
                         origin);
    if (site && !text_equal(site, "same-origin") && !text_equal(site, "none"))
        return error_set(err, ERROR_FORBIDDEN, "another site may not use the console's cookie");
    if (!origin && needs_origin)
        return error_set(err, ERROR_FORBIDDEN, "a change made with the console's cookie needs an Origin header");
    return true;
}

/* A keep-alive HTTP client with next to no cost of its own, since it shares the machine with what it measures. */
#include "engine/base/buffer.h"
#include "engine/base/file.h"
#include "tests/bench/load.h"

#include <arpa/inet.h>
#include <unistd.h>

enum { PORT, TOKEN, BODY, EXPECTED, FIRST_PATH };

static int connection;
static const char *const *settings;
static const char *path;

static void open_http(const char *const *arguments, int client)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(arguments[PORT], NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

    settings = arguments;
    for (int i = 0; i <= client && arguments[FIRST_PATH + i]; i++)
        path = arguments[FIRST_PATH + i];
    connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof(address)) != 0)
        load_fail("cannot connect to port %s", arguments[PORT]);
}

static bool is_whole(const struct buffer *reply)
{
    const char *body = strstr(buffer_text(reply), "\r\n\r\n");
    const char *length = strcasestr(buffer_text(reply), "\r\nContent-Length:");

    return body && length && strlen(body + 4) >= strtoul(strchr(length, ':') + 1, NULL, 10);
}

static void run_http(const char *key)
{
    AUTO_BUFFER request = {0};
    AUTO_BUFFER reply = {0};

    buffer_printf(&request,
                  "%s %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nIdempotency-Key: %s\r\n"
                  "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                  settings[BODY][0] ? "POST" : "GET", path, settings[TOKEN], key, strlen(settings[BODY]),
                  settings[BODY]);
    if (!fd_write_all(connection, request.data, request.length))
        load_fail("cannot send");
    while (!is_whole(&reply)) {
        ssize_t count = read(connection, buffer_reserve(&reply, 64 * KIB), 64 * KIB);

        if (count <= 0)
            load_fail("the server closed the connection");
        buffer_set_length(&reply, reply.length + (size_t)count);
    }
    if (!strstr(buffer_text(&reply), settings[EXPECTED]))
        load_fail("unexpected reply: %s", buffer_text(&reply));
}

const struct workload http_workload = {open_http, run_http};

#include "tests/extensions/http/wire.h"

#include "tests/support/loopback.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

struct wire wire_open(const struct server *server)
{
    return (struct wire){.fd = loopback_connect(server->port), .received = ""};
}

bool wire_send(const struct wire *wire, const char *text)
{
    return fd_write_all(wire->fd, text, strlen(text));
}

struct wire wire_request(const struct server *server, const char *method, const char *path, const char *headers,
                         const char *body)
{
    struct wire wire = wire_open(server);

    ck_assert(wire_send(&wire, textf("%s /api/v1%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"
                                     "Connection: close\r\nContent-Length: %zu\r\n%s\r\n%s",
                                     method, path, server->token, strlen(body), headers, body)));
    return wire;
}

/* A NULL `text` reads to the end. */
static void read_until(struct wire *wire, const char *text)
{
    struct buffer all = {0};

    buffer_add(&all, wire->received, wire->length);
    while (!text || !strstr(buffer_text(&all), text)) {
        ssize_t count = read(wire->fd, buffer_reserve(&all, MIB), MIB);

        buffer_set_length(&all, all.length + (count > 0 ? (size_t)count : 0));
        if (!text && (count == 0 || (count < 0 && errno == ECONNRESET)))
            break;
        ck_assert_msg(count > 0, "no %s after: %.2000s", text ? text : "end", buffer_text(&all));
    }
    wire->length = all.length;
    wire->received = keep_text(buffer_release(&all));
}

void wire_await(struct wire *wire, const char *text)
{
    read_until(wire, text);
}

const char *wire_finish(struct wire *wire)
{
    read_until(wire, NULL);
    fd_close(&wire->fd);
    return wire->received;
}

bool wire_is_closed(const struct wire *wire)
{
    return poll(&(struct pollfd){.fd = wire->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

const char *header_of(const char *reply, const char *name)
{
    const char *line = strcasestr(reply, textf("\r\n%s: ", name));
    const char *value = line ? strchr(line, ' ') + 1 : "(absent)";

    return textf("%.*s", (int)strcspn(value, "\r"), value);
}

struct response get(const struct server *server, const char *token, const char *path)
{
    return http(server, (struct exchange){"GET", path, token});
}

double metric(const struct server *server, const char *sample)
{
    const char *line = strstr(get(server, NULL, "//metrics").body, textf("\n%s ", sample));

    return line ? strtod(line + strlen(sample) + 2, NULL) : -1;
}

const char *open_shell(const struct server *server, const char *token)
{
    return textf("/processes/%s",
                 text_at(api_post(server, token, "/processes", "{'definition': 'local_shell_process'}"), "process.id"));
}

json_t *run_in(const struct server *server, const char *shell, const char *command, int wait_seconds)
{
    const json_t *body = keep_json(json_pack("{s{ss}}", "input", "command", command));
    struct response response =
        http(server, (struct exchange){"POST", textf("%s/actions/run_command?wait=%d", shell, wait_seconds),
                                       .body = text_at(body, "")});

    ck_assert_msg(response.status == 200, "%s", response.body);
    return response.json;
}

const char *at_gate(const char *name)
{
    return textf("until [ -e %s ]; do sleep 0.05; done", scratch("%s", name));
}

void open_gate(const char *name)
{
    write_file(scratch("%s", name), "");
}

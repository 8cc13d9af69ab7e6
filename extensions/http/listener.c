#include "extensions/http/listener.h"

#include "engine/base/file.h"
#include "engine/engine.h"
#include "extensions/http/connection.h"

#include <errno.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { BACKLOG = 1024, ACCEPT_PAUSE_MS = 100, KEEPALIVE_IDLE_SECONDS = 60, KEEPALIVE_INTERVAL_SECONDS = 10 };

struct listener {
    struct http_server *server;
    struct evconnlistener *accepter;
    struct evhttp_bound_socket *bound;
    struct timer *resume;
    int spare_fd; /* given up for a moment, to tell a client that there are no others */
    int64_t quiet_until_ms;
    char *url;
};

/* libevent gives the error callback evhttp's argument, not ours. A server has one listener. */
static struct listener *the_listener;

bool listener_parse(const struct settings *settings, char **host, char **port, struct error *err)
{
    const char *listen = settings->listen;
    const char *colon = strrchr(listen, ':');
    size_t length = colon ? (size_t)(colon - listen) : 0;
    bool bracketed = length > 2 && listen[0] == '[' && listen[length - 1] == ']';
    int64_t number = 0;

    if (text_equal(listen, "off"))
        return true;
    if (length == 0 || (!bracketed && strcspn(listen, ":/[] ") != length) || !text_to_integer(colon + 1, &number) ||
        number < 0 || number > UINT16_MAX)
        return config_fail(settings->listen_node, err,
                           "listen must be HOST:PORT, such as 127.0.0.1:7420 or [::1]:7420, or off, not '%s'", listen);
    *host = bracketed ? xstrndup(listen + 1, length - 2) : xstrndup(listen, length);
    *port = xasprintf("%d", (int)number);
    return true;
}

static void on_resume(void *arg)
{
    struct listener *listener = arg;

    if (listener->spare_fd < 0)
        listener->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    evconnlistener_enable(listener->accepter);
}

static void refuse_waiting_clients(struct listener *listener)
{
    fd_close(&listener->spare_fd);
    for (int i = 0; i < BACKLOG; i++) {
        AUTO_CLOSE int fd =
            accept4(evconnlistener_get_fd(listener->accepter), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd < 0)
            break;
        connection_refuse_socket(fd, "the server has no file descriptors left; try again shortly");
    }
    listener->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

/* The socket stays readable while accept fails, so without a pause the loop would spin. */
static void on_accept_failed(struct evconnlistener *accepter, void *unused)
{
    struct listener *listener = the_listener;
    int cause = errno;

    (void)unused;
    if (clock_elapsed_ms() >= listener->quiet_until_ms) {
        log_warning("cannot accept connections: %s", strerror(cause));
        listener->quiet_until_ms = clock_elapsed_ms() + MINUTE_MS;
    }
    if (cause == EMFILE || cause == ENFILE)
        refuse_waiting_clients(listener);
    evconnlistener_disable(accepter);
    timer_set(listener->resume, ACCEPT_PAUSE_MS);
}

static struct evconnlistener *bind_address(const struct http_server *server, struct error *err)
{
    const char *listen = server->extension->settings->listen;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(server->host, server->port, &hints, &found);

    if (status != 0 || !found) {
        error_set(err, ERROR_CONFIG, "cannot listen on %s: %s", listen, gai_strerror(status));
        return NULL;
    }
    /* Of a name's addresses, IPv4 is the one that every client tries. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found; other && chosen->ai_family != AF_INET; other = other->ai_next)
        chosen = other->ai_family == AF_INET ? other : chosen;
    struct evconnlistener *accepter =
        evconnlistener_new_bind(engine_base(server->extension->engine), NULL, NULL,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, BACKLOG,
                                chosen->ai_addr, (int)chosen->ai_addrlen);
    if (!accepter)
        error_set(err, ERROR_SYSTEM, "cannot listen on %s: %s; choose another address with --listen", listen,
                  strerror(errno));
    freeaddrinfo(found);
    return accepter;
}

/* Accepted sockets inherit these. Keep-alive finds a client that vanished while nothing was being sent. */
static void tune_socket(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_SECONDS}, sizeof(int));
}

static char *announce(int fd, const char *listen)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof(address);
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";

    if (getsockname(fd, (struct sockaddr *)&address, &length) == 0)
        getnameinfo((struct sockaddr *)&address, length, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    if (!text_starts_with(host, "127.") && !text_equal(host, "::1"))
        log_warning("listening on %s, beyond loopback, without TLS: tokens cross the network in the clear. "
                    "TLS belongs in a proxy in front",
                    listen);
    if (address.ss_family == AF_INET6)
        return xasprintf("http://[%s]:%s", text_equal(host, "::") ? "::1" : host, port);
    return xasprintf("http://%s:%s", text_equal(host, "0.0.0.0") ? "127.0.0.1" : host, port);
}

struct listener *listener_open(struct http_server *server, struct error *err)
{
    struct evconnlistener *accepter = bind_address(server, err);

    if (!accepter)
        return NULL;
    struct listener *listener = NEW(struct listener);
    listener->server = server;
    listener->accepter = accepter;
    listener->bound = xcheck(evhttp_bind_listener(server->evhttp, accepter));
    listener->resume = timer_new(engine_base(server->extension->engine), on_resume, listener);
    listener->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    listener->url = announce(evconnlistener_get_fd(accepter), server->extension->settings->listen);
    tune_socket(evconnlistener_get_fd(accepter));
    evconnlistener_set_error_cb(accepter, on_accept_failed);
    the_listener = listener;
    log_info("listening on %s", listener->url);
    return listener;
}

const char *listener_url(const struct listener *listener)
{
    return listener->url;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    the_listener = NULL;
    evhttp_del_accept_socket(listener->server->evhttp, listener->bound);
    timer_free(listener->resume);
    fd_close(&listener->spare_fd);
    free(listener->url);
    free(listener);
}

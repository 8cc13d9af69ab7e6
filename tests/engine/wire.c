#include "tests/engine/wire.h"

#include "tests/engine/bakery.h"
#include "tests/support/postgres.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <sys/un.h>

static struct link {
    struct bufferevent *engine;
    struct bufferevent *database;
} links[256];
static enum wire_mode wire_mode;
static struct buffer lost;
static struct evconnlistener *listener;

static void drop(struct link *link)
{
    if (!link->engine)
        return;
    bufferevent_free(link->engine);
    bufferevent_free(link->database);
    *link = (struct link){0};
}

static void on_read(struct bufferevent *from, void *arg)
{
    struct link *link = arg;
    struct evbuffer *input = bufferevent_get_input(from);
    bool is_request = from == link->engine;

    if (wire_mode == (is_request ? WIRE_LOSE_REQUESTS : WIRE_LOSE_REPLIES)) {
        buffer_add(&lost, evbuffer_pullup(input, -1), evbuffer_get_length(input));
        evbuffer_drain(input, evbuffer_get_length(input));
    } else {
        bufferevent_write_buffer(is_request ? link->database : link->engine, input);
    }
}

static void on_event(struct bufferevent *side, short what, void *arg)
{
    (void)side;
    if (what & (BEV_EVENT_EOF | BEV_EVENT_ERROR))
        drop(arg);
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    TEXT_COPY(address.sun_path, path);
    return address;
}

static void on_accept(struct evconnlistener *source, evutil_socket_t fd, struct sockaddr *peer, int length, void *arg)
{
    struct sockaddr_un address = address_of(postgres_socket());
    struct link *link = links;

    (void)source, (void)peer, (void)length, (void)arg;
    while (link->engine)
        link++;
    link->engine = bufferevent_socket_new(bakery_loop(), fd, BEV_OPT_CLOSE_ON_FREE);
    link->database = bufferevent_socket_new(bakery_loop(), -1, BEV_OPT_CLOSE_ON_FREE);
    for (int side = 0; side < 2; side++) {
        bufferevent_setcb(side ? link->database : link->engine, on_read, NULL, on_event, link);
        bufferevent_enable(side ? link->database : link->engine, EV_READ | EV_WRITE);
    }
    if (wire_mode == WIRE_CUT ||
        bufferevent_socket_connect(link->database, (struct sockaddr *)&address, sizeof(address)) != 0)
        drop(link);
}

const char *wire_url(const char *url)
{
    struct sockaddr_un address = address_of(scratch(".s.PGSQL.5432"));

    listener = evconnlistener_new_bind(bakery_loop(), on_accept, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
                                       -1, (struct sockaddr *)&address, sizeof(address));
    ck_assert_ptr_nonnull(listener);
    return textf("%.*s?host=%s", (int)strcspn(url, "?"), url, scratch("."));
}

void wire_set(enum wire_mode mode)
{
    wire_mode = mode;
    buffer_set_length(&lost, 0);
    for (size_t i = 0; mode == WIRE_CUT && i < COUNT_OF(links); i++)
        drop(&links[i]);
}

bool wire_lost(const char *text)
{
    return memmem(buffer_text(&lost), lost.length, text, strlen(text)) != NULL;
}

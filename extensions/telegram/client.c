#include "extensions/telegram/client.h"

#include "engine/base/clock.h"
#include "engine/base/loop.h"
#include "engine/base/text.h"

#include <curl/curl.h>
#include <event2/event.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define REPLY_MAX_BYTES (16 * MIB)

enum { PATIENCE_SECONDS = 20, UPLOAD_SECONDS = 600, RETRY_AFTER_MAX_SECONDS = 86400 };

struct transfer {
    LIST_ENTRY(transfer) link;
    CURL *curl;
    struct curl_slist *headers;
    curl_mime *form;
    struct buffer body;
    bot_reply_fn *done;
    void *arg;
};

struct bot_client {
    struct event_base *base;
    char *api_url;
    char *token;
    CURLM *multi;
    struct timer *timer;
    LIST_HEAD(, transfer) transfers;
    size_t count;
    struct event **watches; /* by descriptor */
    size_t watch_count;
};

static void free_transfer(struct bot_client *client, struct transfer *transfer)
{
    LIST_REMOVE(transfer, link);
    client->count--;
    curl_multi_remove_handle(client->multi, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    curl_mime_free(transfer->form);
    buffer_free(&transfer->body);
    free(transfer);
}

/* A proxy may quote the URL, with the colon encoded or not, so it is the token's second half that goes. */
static void describe(const struct bot_client *client, struct bot_reply *reply, const char *text)
{
    const char *secret = strchr(client->token, ':') + 1;
    AUTO_BUFFER safe = {0};

    for (const char *found = NULL; (found = strstr(text, secret)); text = found + strlen(secret))
        buffer_printf(&safe, "%.*s***", (int)(found - text), text);
    buffer_add_text(&safe, text);
    TEXT_COPY(reply->description, safe.data);
}

static void finish(struct bot_client *client, struct transfer *transfer, CURLcode result)
{
    AUTO_JSON *body = json_loadb(buffer_text(&transfer->body), transfer->body.length, JSON_ALLOW_NUL, NULL);
    const json_t *parameters = json_get(body, "parameters");
    int64_t retry_after = json_get_integer(parameters, "retry_after");
    struct bot_reply reply = {.result = json_get(body, "result"),
                              .migrated_to = json_get_integer(parameters, "migrate_to_chat_id")};
    bot_reply_fn *done = transfer->done;
    void *arg = transfer->arg;
    long status = 0;

    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (retry_after > 0)
        reply.retry_after_ms =
            (retry_after < RETRY_AFTER_MAX_SECONDS ? retry_after : RETRY_AFTER_MAX_SECONDS) * SECOND_MS;
    if (result != CURLE_OK) {
        describe(client, &reply, curl_easy_strerror(result));
    } else if (json_get_boolean(body, "ok") && reply.result) {
        reply.code = 200;
    } else if (json_get_text(body, "description") && status >= 400) {
        reply.code = (int)status;
        describe(client, &reply, json_get_text(body, "description"));
    } else {
        reply.code = status == 413 ? 413 : 0;
        snprintf(reply.description, sizeof(reply.description), "HTTP status %ld, and no Bot API reply", status);
    }
    free_transfer(client, transfer);
    if (done)
        done(arg, &reply);
}

static void act(struct bot_client *client, curl_socket_t socket, int flags)
{
    int count = 0;

    curl_multi_socket_action(client->multi, socket, flags, &count);
    for (CURLMsg *message = NULL; (message = curl_multi_info_read(client->multi, &count));) {
        char *transfer = NULL;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (message->msg == CURLMSG_DONE)
            finish(client, (struct transfer *)(void *)transfer, message->data.result);
    }
}

static void on_socket(evutil_socket_t socket, short what, void *arg)
{
    act(arg, socket, (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(void *arg)
{
    act(arg, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *curl, curl_socket_t socket, int wanted, void *arg, void *unused)
{
    struct bot_client *client = arg;
    size_t index = (size_t)socket;
    int what = EV_PERSIST | (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);

    (void)curl;
    (void)unused;
    if (index >= client->watch_count)
        client->watches = xrealloc(client->watches, (index + 1) * sizeof(struct event *));
    while (index >= client->watch_count)
        client->watches[client->watch_count++] = NULL;
    if (client->watches[index])
        event_free(client->watches[index]);
    client->watches[index] = NULL;
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    client->watches[index] = xcheck(event_new(client->base, socket, (short)what, on_socket, client));
    event_add(client->watches[index], NULL);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *arg)
{
    struct bot_client *client = arg;

    (void)multi;
    if (delay_ms < 0)
        timer_cancel(client->timer);
    else
        timer_set(client->timer, delay_ms);
    return 0;
}

/* libcurl's own sockets would be inherited by the server's children. */
static curl_socket_t open_socket(void *arg, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)arg;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *arg)
{
    struct transfer *transfer = arg;

    if (transfer->body.length + size * count > REPLY_MAX_BYTES)
        return 0;
    buffer_add(&transfer->body, bytes, size * count);
    return size * count;
}

static void set_form(struct transfer *transfer, const struct bot_call *call)
{
    const char *name = NULL;
    json_t *value = NULL;

    transfer->form = xcheck(curl_mime_init(transfer->curl));
    json_object_foreach (call->parameters, name, value) {
        curl_mimepart *part = xcheck(curl_mime_addpart(transfer->form));
        AUTO_FREE char *text = json_is_string(value) ? xstrdup(json_string_value(value)) : json_to_text(value);

        curl_mime_name(part, name);
        curl_mime_data(part, text, CURL_ZERO_TERMINATED);
    }
    curl_mimepart *document = xcheck(curl_mime_addpart(transfer->form));
    curl_mime_name(document, "document");
    curl_mime_filename(document, call->file_name);
    curl_mime_data(document, buffer_text(call->file), call->file->length);
    curl_easy_setopt(transfer->curl, CURLOPT_MIMEPOST, transfer->form);
    curl_easy_setopt(transfer->curl, CURLOPT_TIMEOUT, (long)UPLOAD_SECONDS);
    curl_easy_setopt(transfer->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(transfer->curl, CURLOPT_LOW_SPEED_TIME, 3L * PATIENCE_SECONDS);
}

static void set_json(struct transfer *transfer, const struct bot_call *call)
{
    AUTO_FREE char *text = call->parameters ? json_to_text(call->parameters) : xstrdup("{}");

    transfer->headers = xcheck(curl_slist_append(transfer->headers, "Content-Type: application/json"));
    curl_easy_setopt(transfer->curl, CURLOPT_COPYPOSTFIELDS, text);
    curl_easy_setopt(transfer->curl, CURLOPT_TIMEOUT, (long)(PATIENCE_SECONDS + call->wait_seconds));
}

void bot_call(struct bot_client *client, struct bot_call call, bot_reply_fn *done, void *arg)
{
    AUTO_FREE char *url = xasprintf("%s/bot%s/%s", client->api_url, client->token, call.method);
    struct transfer *transfer = NEW(struct transfer);
    CURL *curl = xcheck(curl_easy_init());

    *transfer = (struct transfer){.curl = curl, .done = done, .arg = arg};
    transfer->headers = xcheck(curl_slist_append(NULL, "Expect:"));
    (call.file ? set_form : set_json)(transfer, &call);
    json_decref(call.parameters);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "turnout/" TURNOUT_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    /* Otherwise ending a call waits, on the loop, for a name lookup that hangs. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    LIST_INSERT_HEAD(&client->transfers, transfer, link);
    client->count++;
    curl_multi_add_handle(client->multi, curl);
}

size_t bot_client_calls(const struct bot_client *client)
{
    return client->count;
}

bool bot_reply_says(const struct bot_reply *reply, const char *part)
{
    return strcasestr(reply->description, part) != NULL;
}

struct bot_client *bot_client_new(struct event_base *base, const char *api_url, const char *token)
{
    struct bot_client *client = NEW(struct bot_client);
    size_t length = strlen(api_url);

    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->base = base;
    client->api_url = xstrndup(api_url, length - (api_url[length - 1] == '/'));
    client->token = xstrdup(token);
    client->timer = timer_new(base, on_timer, client);
    client->multi = xcheck(curl_multi_init());
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return client;
}

void bot_client_free(struct bot_client *client)
{
    for (struct transfer *transfer = LIST_FIRST(&client->transfers), *next = NULL; transfer; transfer = next) {
        next = LIST_NEXT(transfer, link);
        free_transfer(client, transfer);
    }
    curl_multi_cleanup(client->multi);
    for (size_t i = 0; i < client->watch_count; i++)
        if (client->watches[i])
            event_free(client->watches[i]);
    timer_free(client->timer);
    free(client->watches);
    free(client->api_url);
    free(client->token);
    free(client);
    curl_global_cleanup();
}

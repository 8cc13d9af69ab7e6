#include "tests/support/server.h"

#include "tests/support/loopback.h"
#include "tests/support/postgres.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SANITIZER_OPTIONS "UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1"
#define TEST_PATH "PATH=/usr/local/bin:/usr/bin:/bin"

static struct server servers[16];
static size_t server_count;

struct server *server_new(const char *name, const char *database_url, const char *config)
{
    ck_assert_uint_lt(server_count, COUNT_OF(servers));
    struct server *server = &servers[server_count++];
    size_t number = server_count;
    int port = free_port();

    *server = (struct server){.name = name,
                              .state_dir = scratch("state%zu", number),
                              .config_path = config ? scratch("turnout%zu.yaml", number) : NULL,
                              .home = scratch("home%zu", number),
                              .log_path = scratch("%s-%zu.log", name, number),
                              .database_url = database_url,
                              .listen = textf("127.0.0.1:%d", port),
                              .url = textf("http://127.0.0.1:%d", port),
                              .port = port};
    mkdir(server->home, 0755);
    if (config)
        write_file(server->config_path, config);
    return server;
}

void server_spawn(struct server *server)
{
    const char *argv[16] = {TURNOUT_PROGRAM, "serve",        "--state-dir", server->state_dir,
                            "--listen",      server->listen, "--node",      server->name};
    const char *environment[32] = {TEST_PATH, "LANG=C.UTF-8", SANITIZER_OPTIONS, textf("HOME=%s", server->home)};
    size_t count = 8;
    posix_spawn_file_actions_t actions;

    if (server->config_path)
        argv[count++] = textf("--config=%s", server->config_path);
    if (server->database_url)
        argv[count++] = textf("--database-url=%s", server->database_url);
    memcpy(environment + 4, server->variables, sizeof(server->variables));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, 1, server->log_path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    posix_spawn_file_actions_addchdir_np(&actions, server->home);
    ck_assert_int_eq(
        posix_spawn(&server->pid, argv[0], &actions, NULL, (char *const *)argv, (char *const *)environment), 0);
    posix_spawn_file_actions_destroy(&actions);
}

static bool is_ready(struct server *server)
{
    ck_assert_msg(waitpid(server->pid, NULL, WNOHANG) == 0, "the server exited: %.3000s", server_log(server));
    return http(server, (struct exchange){"GET", "//readyz", ""}).status == 200;
}

void server_start(struct server *server)
{
    server_spawn(server);
    WAIT_UNTIL(is_ready(server));
    const char *token = read_file(textf("%s/admin.token", server->state_dir));
    server->token = textf("%.*s", (int)strcspn(token, "\n"), token);
}

struct server *server_with(const char *config)
{
    struct server *server = server_new("main", postgres_new_database(), config);

    server_start(server);
    return server;
}

int server_wait(struct server *server)
{
    int status = 0;

    ck_assert_int_gt(server->pid, 0);
    WAIT_UNTIL(waitpid(server->pid, &status, WNOHANG) == server->pid);
    server->pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int signal_and_wait(struct server *server, int number)
{
    ck_assert_int_gt(server->pid, 0);
    kill(server->pid, number);
    return server_wait(server);
}

void server_stop(struct server *server)
{
    int status = signal_and_wait(server, SIGTERM);

    ck_assert_msg(status == 0, "the server %s exited with %d", server->name, status);
}

void server_kill(struct server *server)
{
    signal_and_wait(server, SIGKILL);
}

const char *server_log(const struct server *server)
{
    return read_file(server->log_path);
}

const char *spool_of(const struct server *server, const json_t *turn)
{
    return textf("%s/spool/%s", server->state_dir, text_at(turn, "id"));
}

void servers_stop_all(void)
{
    for (; server_count > 0; server_count--)
        if (servers[server_count - 1].pid > 0)
            server_stop(&servers[server_count - 1]);
}

static size_t collect(char *bytes, size_t size, size_t count, void *buffer)
{
    buffer_add(buffer, bytes, size * count);
    return size * count;
}

static struct curl_slist *request_headers(const struct server *server, const struct exchange *exchange)
{
    const char *token = exchange->token ? exchange->token : server->token;
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

    if (text_or_null(token))
        headers = curl_slist_append(headers, textf("Authorization: Bearer %s", token));
    if (exchange->key)
        headers = curl_slist_append(headers, textf("Idempotency-Key: %s", exchange->key));
    if (exchange->body)
        headers = curl_slist_append(headers, "Content-Type: application/json");
    for (size_t i = 0; exchange->headers && exchange->headers[i]; i++)
        headers = curl_slist_append(headers, exchange->headers[i]);
    return headers;
}

struct response http(const struct server *server, struct exchange exchange)
{
    CURL *curl = xcheck(curl_easy_init());
    struct curl_slist *headers = request_headers(server, &exchange);
    bool from_root = text_starts_with(exchange.path, "//");
    struct buffer body = {0};
    struct buffer head = {0};
    struct response response = {.path = textf("%s", exchange.path)};

    curl_easy_setopt(curl, CURLOPT_URL,
                     textf("%s%s%s", server->url, from_root ? "" : "/api/v1", exchange.path + from_root));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange.method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)text_equal(exchange.method, "HEAD"));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &head);
    if (exchange.body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange.body);
    curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);

    response.length = body.length;
    response.body = keep_text(buffer_release(&body));
    response.headers = keep_text(buffer_release(&head));
    response.json = keep_json(json_loadb(response.body, response.length, 0, NULL));
    return response;
}

json_t *accepted_json(struct response response)
{
    ck_assert_msg(response.status / 100 == 2, "%s gave %ld: %.2000s", response.path, response.status, response.body);
    return response.json;
}

json_t *api_get(const struct server *server, const char *token, const char *path)
{
    return accepted_json(http(server, (struct exchange){"GET", path, token}));
}

struct response api_try(const struct server *server, const char *token, const char *path, const char *key,
                        const char *body)
{
    return http(server,
                (struct exchange){"POST", path, token, key, text_at(quoted_json("%s", body ? body : "{}"), "")});
}

json_t *api_post(const struct server *server, const char *token, const char *path, const char *body)
{
    return accepted_json(api_try(server, token, path, NULL, body));
}

const char *server_token(const struct server *server, const char *actor)
{
    return text_at(api_post(server, NULL, "/tokens", textf("{'actor': '%s'}", actor)), "token");
}

struct cli_result cli(const struct server *server, const char *token, const char *const *arguments)
{
    const char *argv[32] = {TURNOUT_PROGRAM};
    const char *environment[8] = {TEST_PATH, "LANG=C.UTF-8", SANITIZER_OPTIONS, textf("HOME=%s", server->home),
                                  textf("TURNOUT_STATE_DIR=%s", server->state_dir)};
    struct subprocess_options options = {.argv = argv,
                                         .environment = environment,
                                         .directory = server->home,
                                         .timeout_ms = 120 * SECOND_MS,
                                         .output_limit = 256 * MIB};
    struct subprocess_result result = {0};
    struct error err = {0};

    for (size_t i = 0; arguments[i] && i < COUNT_OF(argv) - 2; i++)
        argv[i + 1] = arguments[i];
    if (token) {
        environment[5] = textf("TURNOUT_URL=%s", server->url);
        environment[6] = textf("TURNOUT_TOKEN=%s", token);
    }
    ck_assert_msg(subprocess_run(&options, &result, &err), "%s", err.message);
    size_t length = result.output.length;
    return (struct cli_result){result.exit_code, keep_text(buffer_release(&result.output)), length,
                               keep_text(buffer_release(&result.errors))};
}

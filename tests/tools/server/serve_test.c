#include "tests/tools/server/support.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

START_TEST(first_start_makes_private_state_that_lasts)
{
    struct server *server = server_new("main", postgres_new_database(), NULL);
    const char *token_path = textf("%s/admin.token", server->state_dir);
    const char *config_path = textf("%s/turnout.yaml", server->state_dir);

    mkdir(server->state_dir, 0755);
    server_start(server);
    ck_assert_uint_eq(mode_of(server->state_dir), 0700);
    ck_assert_uint_eq(mode_of(token_path), 0600);
    ck_assert_uint_eq(mode_of(config_path), 0600);
    ck_assert(!file_exists(textf("%s/postgres", server->state_dir)));
    assert_at(api_post(server, NULL, "/processes?wait=60",
                       "{'definition': 'local_shell_process', 'input': {'initialCommand': 'echo hello'}}"),
              "turn.result.stdout", "hello\n");
    kill(server->pid, SIGINT);
    ck_assert_int_eq(server_wait(server), 0);

    const char *first_token = server->token;
    write_file(config_path, "# edited\n");
    server_start(server);
    ck_assert_str_eq(server->token, first_token);
    ck_assert_str_eq(read_file(config_path), "# edited\n");
    server_stop(server);

    write_file(token_path, "short\n");
    assert_contains(refusal_of(server), "delete it to get a new token");
    unlink(token_path);
    const char *neighbour = textf("%s/neighbour", server->state_dir);
    ck_assert(mkdir(neighbour, 0) == 0 && chmod(neighbour, 0755) == 0 && chmod(server->state_dir, 0777) == 0);
    server_start(server);
    ck_assert_uint_eq(mode_of(server->state_dir), 0755);
    assert_contains(server_log(server), "a folder of its own");
    api_get(server, NULL, "/me");
    ck_assert_int_eq(http(server, (struct exchange){"GET", "/me", first_token}).status, 401);
}
END_TEST

START_TEST(a_flag_beats_its_variable_which_beats_the_file)
{
    struct server *server = server_new("from-flag", NULL, NULL);

    write_file(scratch("named.yaml"), "node: from-file\ndatabase_url: host=/nowhere\nactors: {named: {}}\n");
    server->variables[0] = "TURNOUT_NODE=from-variable";
    server->variables[1] = textf("TURNOUT_DATABASE_URL=%s", postgres_new_database());
    server->variables[2] = textf("TURNOUT_CONFIG=%s", scratch("named.yaml"));
    server_start(server);
    assert_at(api_get(server, NULL, "/nodes"), "items.0.name", "from-flag");
    server_token(server, "named");
    ck_assert(!file_exists(textf("%s/turnout.yaml", server->state_dir)));
}
END_TEST

START_TEST(a_second_server_is_refused_and_the_first_goes_on)
{
    struct server *first = server_with("");
    struct server *same_folder = server_new("other", first->database_url, "");
    struct server *same_name = server_new("main", first->database_url, "");
    struct server *same_port = server_new("third", first->database_url, "");

    same_folder->state_dir = first->state_dir;
    assert_contains(refusal_of(same_folder), textf("another server (pid %d) is using the state directory", first->pid));
    assert_contains(refusal_of(same_name), "another server is running as the node 'main'");
    same_port->listen = first->listen;
    assert_contains(refusal_of(same_port), textf("%d", first->port));

    ck_assert_str_eq(read_file(textf("%s/url", first->state_dir)), textf("%s\n", first->url));
    ck_assert_str_eq(sql(first->database_url, "SELECT epoch FROM nodes WHERE name = 'main'"), "1");
    server_token(first, "admin");

    /* A killed server keeps nobody out, and its address does not outlive it. */
    server_kill(first);
    same_folder->listen = "off";
    server_spawn(same_folder);
    WAIT_UNTIL(strstr(server_log(same_folder), "is ready as"));
    ck_assert(!file_exists(textf("%s/url", first->state_dir)));
}
END_TEST

START_TEST(a_newer_database_is_refused_untouched)
{
    const char *contents = "SELECT (SELECT json_agg(n) FROM nodes n)::text || (SELECT json_agg(t) FROM tokens t)::text"
                           " || (SELECT json_agg(m) FROM migrations m)::text";
    struct server *server = server_with("");

    server_stop(server);
    sql(server->database_url, "INSERT INTO migrations (name, checksum) VALUES ('9999_future.sql', 'x')");
    const char *before = sql(server->database_url, "%s", contents);
    assert_contains(refusal_of(server), "newer than this turnout: it has the migration 9999_future.sql");
    assert_contains(before, "9999_future.sql");
    ck_assert_str_eq(sql(server->database_url, "%s", contents), before);
}
END_TEST

START_TEST(it_waits_for_a_database_that_is_coming_up)
{
    struct server *patient = server_new("patient", postgres_new_database(), "");
    struct server *stopped = server_new("stopped", textf("%s&password=swordfish", patient->database_url), "");

    postgres_stop(false);
    server_spawn(patient);
    server_spawn(stopped);
    WAIT_UNTIL(strstr(server_log(patient), "waiting up to") && strstr(server_log(stopped), "waiting up to"));
    server_stop(stopped);
    ck_assert(!strstr(server_log(stopped), "swordfish"));
    kill(patient->pid, SIGHUP);
    postgres_start();
    wait_until_ready(patient);
}
END_TEST

START_TEST(sighup_reloads_and_a_bad_file_changes_nothing)
{
    struct server *server = server_with("actors: {early: {}}\n");
    const char *early = server_token(server, "early");

    write_file(server->config_path, "actors:\n  late: {admn: true}\n");
    kill(server->pid, SIGHUP);
    WAIT_UNTIL(strstr(server_log(server), ":2: unknown key 'admn'; did you mean 'admin'?"));
    api_get(server, early, "/me");

    write_file(server->config_path, "actors: {late: {}}\n");
    kill(server->pid, SIGHUP);
    WAIT_UNTIL(strstr(server_log(server), "info: reloaded"));
    server_token(server, "late");
    ck_assert_int_eq(http(server, (struct exchange){"GET", "/me", early}).status, 401);
}
END_TEST

static bool has_received(int fd, const char *expected)
{
    char message[64] = {0};

    return recv(fd, message, sizeof(message) - 1, MSG_DONTWAIT) > 0 && text_equal(message, expected);
}

START_TEST(it_behaves_as_a_service)
{
    struct server *server = server_new("main", postgres_new_database(), "");
    AUTO_CLOSE int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct rlimit limit;

    TEXT_COPY(address.sun_path, scratch("notify"));
    ck_assert_int_eq(bind(manager, (struct sockaddr *)&address, sizeof(address)), 0);
    server->variables[0] = textf("NOTIFY_SOCKET=%s", address.sun_path);
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 256;
    setrlimit(RLIMIT_NOFILE, &limit);

    server_spawn(server);
    WAIT_UNTIL(has_received(manager, "READY=1"));
    kill(server->pid, SIGPIPE);
    ck_assert_int_eq(http(server, (struct exchange){"GET", "//readyz", ""}).status, 200);
    ck_assert_int_eq(prlimit(server->pid, RLIMIT_NOFILE, NULL, &limit), 0);
    ck_assert_uint_gt(limit.rlim_cur, 256);
    server_stop(server);
    ck_assert(has_received(manager, "STOPPING=1"));
}
END_TEST

START_TEST(what_cannot_be_used_is_named_with_a_remedy)
{
    struct server *server = server_new("main", "host=/nowhere", "listen: off\nretension: 1d\n");

    assert_contains(refusal_of(server), textf("%s:2: unknown key 'retension'", server->config_path));
    server->config_path = scratch("missing.yaml");
    assert_contains(refusal_of(server), server->config_path);
    ck_assert(!file_exists(server->config_path));

    chmod(server->state_dir, 01777);
    assert_contains(refusal_of(server), "is shared between users");
    ck_assert_uint_eq(mode_of(server->state_dir), 01777);
    write_file(scratch("file"), "");
    server->state_dir = scratch("file/state");
    assert_contains(refusal_of(server), "--state-dir");
}
END_TEST

START_TEST(a_malformed_database_url_fails_without_a_wait)
{
    struct server *server = server_new("main", "postgresql://turnout:swordfish@/turnout?hots=/tmp", "");
    const char *log = refusal_of(server);

    assert_contains(log, "hots");
    ck_assert_msg(!strstr(log, "waiting") && !strstr(log, "swordfish"), "%s", log);
}
END_TEST

void add_tests(Suite *suite)
{
    TCase *start = add_case(suite, "start");
    TCase *refusals = add_case(suite, "refusals");
    TCase *signals = add_case(suite, "signals");

    tcase_add_test(start, first_start_makes_private_state_that_lasts);
    tcase_add_test(start, a_flag_beats_its_variable_which_beats_the_file);
    tcase_add_test(start, it_waits_for_a_database_that_is_coming_up);
    tcase_add_test(refusals, a_second_server_is_refused_and_the_first_goes_on);
    tcase_add_test(refusals, a_newer_database_is_refused_untouched);
    tcase_add_test(refusals, what_cannot_be_used_is_named_with_a_remedy);
    tcase_add_test(refusals, a_malformed_database_url_fails_without_a_wait);
    tcase_add_test(signals, sighup_reloads_and_a_bad_file_changes_nothing);
    tcase_add_test(signals, it_behaves_as_a_service);
}

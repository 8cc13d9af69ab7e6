/* What the API promises, through the real server and real commands. */
#include "tests/extensions/http/wire.h"

#define TEAM_CONFIG                                                                                                    \
    SHELL_CONFIG "actors: {oncall: {}, second: {}, auditor: {}, bridge: {bot: true, acts_for: [oncall]}}\n"            \
                 "extensions: {local-shell: {operators: [oncall, second]}}\n"
#define LAUNCH "{'definition': 'local_shell_process'}"

static size_t count_items(const struct server *server, const char *token, const char *path)
{
    return json_array_size(at(api_get(server, token, path), "items"));
}

START_TEST(bad_bodies_are_refused_and_nothing_is_stored)
{
    struct server *server = server_with(SHELL_CONFIG);
    const char *shell = open_shell(server, NULL);
    const char *action = textf("%s/actions/run_command", shell);
    const char *before = text_at(api_get(server, NULL, shell), "lastSeq");
    const char *deep = memset(keep_text(xcalloc(1, 5001)), '[', 5000);
    AUTO_BUFFER wide = {0};
    const char *const invalid[][2] = {
        {"{}", "command"},
        {"{\"input\": {\"command\": \"\"}}", "command"},
        {"{\"input\": {\"command\": [\"ls\"]}}", "command"},
        {"{\"input\": {\"command\": \"a\\u0000b\"}}", "command"},
        {textf("{\"input\": {\"command\": \"%065537d\"}}", 0), "command"},
        {"{\"input\": {\"command\": \"true\", \"shell\": \"zsh\"}}", "shell"},
        {"{\"command\": \"true\"}", "command"},
        {"{\"input\": 5}", "input"},
        {"{\"input\": {\"command\": \"true\", \"cwd\": \"/no/such/place\"}}", "cwd"},
        {"{\"input\": {\"command\": \"true\", \"timeoutSeconds\": 0}}", "timeoutSeconds"},
        {"{\"input\": {\"command\": \"true\", \"timeoutSeconds\": 86401}}", "timeoutSeconds"},
    };

    for (buffer_add_text(&wide, "{\"input\": ["); wide.length < MIB;)
        buffer_add_text(&wide, "{},");
    buffer_add_text(&wide, "{}]}");
    for (const char *const *body = STRINGS("{", "[]", "null", "{} {}", "{\"input\": {}, \"input\": {}}",
                                           "{\"turnId\": \"\xff\"}", deep, wide.data);
         *body; body++)
        assert_refused(http(server, (struct exchange){"POST", action, .key = "k", .body = *body}), 400,
                       "invalid_request");
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        struct response response = http(server, (struct exchange){"POST", action, .key = "k", .body = invalid[i][0]});

        assert_refused(response, 422, "invalid_input");
        assert_contains(text_at(response.json, "errors"), textf("\"field\":\"%s\"", invalid[i][1]));
    }
    assert_at(api_get(server, NULL, shell), "lastSeq", before);

    /* Commas in text are not values, and no refusal has used the key up. */
    const char *commas = memset(keep_text(xcalloc(1, 20001)), ',', 20000);
    struct response accepted = api_try(server, NULL, textf("%s?wait=30", action), "k",
                                       textf("{'input': {'command': 'printf %s', 'timeoutSeconds': '30'}}", commas));
    assert_at(accepted.json, "turn.result.stdoutBytes", "20000");
}
END_TEST

START_TEST(a_key_runs_once_whatever_happens)
{
    struct server *server = server_with(TEAM_CONFIG);
    const char *command = textf("echo ran >> %s", scratch("runs"));
    const char *body = textf("{'definition': 'local_shell_process', 'input': {'initialCommand': '%s'}}", command);
    struct wire wires[20];
    size_t replays = 0;

    for (size_t i = 0; i < COUNT_OF(wires); i++)
        wires[i] = wire_request(server, "POST", "/processes?wait=30", "Idempotency-Key: once\r\n",
                                text_at(quoted_json("%s", body), ""));
    for (size_t i = 0; i < COUNT_OF(wires); i++) {
        assert_contains(wire_finish(&wires[i]), "HTTP/1.1 201");
        assert_contains(wires[i].received, "command_finished");
        replays += text_equal(header_of(wires[i].received, "Idempotent-Replayed"), "true");
    }
    ck_assert_uint_eq(replays, COUNT_OF(wires) - 1);
    ck_assert_uint_eq(count_items(server, NULL, "/processes"), 1);

    server_kill(server);
    server_start(server);
    struct response replay = api_try(
        server, NULL, "/processes", "once",
        textf("{'input': {'initialCommand': '%s'}, 'title': '', 'definition': 'local_shell_process'}", command));
    ck_assert_int_eq(replay.status, 201);
    ck_assert_str_eq(header_of(replay.headers, "Idempotent-Replayed"), "true");
    assert_at(replay.json, "turn.result.exitCode", "0");
    assert_refused(api_try(server, NULL, "/processes", "once", LAUNCH), 422, "idempotency_key_reused");
    ck_assert_int_eq(api_try(server, server_token(server, "oncall"), "/processes", "once", LAUNCH).status, 201);

    const char *shell = textf("/processes/%s", text_at(replay.json, "process.id"));
    ck_assert_int_eq(http(server, (struct exchange){"DELETE", shell}).status, 204);
    assert_refused(api_try(server, NULL, "/processes", "once", body), 410, "gone");
    ck_assert_uint_eq(count_lines(scratch("runs")), 1);
}
END_TEST

START_TEST(a_process_from_launch_to_deletion)
{
    struct server *server = server_with(SHELL_CONFIG);
    const char *shell = open_shell(server, NULL);
    const char *console = text_at(api_get(server, NULL, shell), "turnId");
    const char *turn = text_at(run_in(server, shell, at_gate("never"), 0), "turn.id");

    assert_refused(api_try(server, NULL, textf("%s/actions/close_shell", shell), NULL, NULL), 409, "turn_active");
    assert_refused(http(server, (struct exchange){"DELETE", shell}), 409, "turn_active");
    assert_refused(api_try(server, NULL, textf("%s/cancel", shell), NULL, textf("{'turnId': '%s'}", console)), 409,
                   "stale_turn");
    assert_at(api_get(server, NULL, textf("%s?wait=0.1", shell)), "status", "active");

    struct wire waiting = wire_request(server, "GET", textf("/turns/%s?wait=300", turn), "", "");
    const json_t *cancelled = api_post(server, NULL, textf("%s/cancel?wait=30", shell), NULL);
    assert_at(cancelled, "turn.id", turn);
    assert_at(cancelled, "process.selectedTurn", "command_console");
    assert_contains(wire_finish(&waiting), "\"cancelled\":true");

    assert_refused(api_try(server, NULL, textf("%s/actions/fly", shell), NULL, NULL), 409, "action_unavailable");
    assert_at(http(server, (struct exchange){"PATCH", shell, .body = "{\"title\": \"a b&é\"}"}).json, "title", "a b&é");
    ck_assert_uint_eq(count_items(server, NULL, "/processes?q=a+b%26%C3%A9"), 1);
    run_in(server, shell, at_gate("never"), 0);
    assert_at(http(server, (struct exchange){"POST", textf("%s/abort", shell)}).json, "process.status", "aborted");
    assert_at(api_post(server, NULL, textf("%s/archive", shell), NULL), "process.archived", "true");
    ck_assert_uint_eq(count_items(server, NULL, "/processes"), 0);
    ck_assert_uint_eq(count_items(server, NULL, "/processes?archived=true&status=aborted"), 1);
    assert_at(api_post(server, NULL, textf("%s/unarchive", shell), NULL), "process.archived", "false");

    const json_t *events = at(api_get(server, NULL, textf("%s/events", shell)), "items");
    assert_at(api_get(server, NULL, shell), "lastSeq", textf("%zu", json_array_size(events)));
    for (size_t i = 0; i < json_array_size(events); i++)
        assert_at(json_array_get(events, i), "seq", textf("%zu", i + 1));

    ck_assert_int_eq(http(server, (struct exchange){"DELETE", shell}).status, 204);
    assert_refused(get(server, NULL, textf("/turns/%s", turn)), 404, "not_found");
    assert_at(api_get(server, NULL, textf("/audit?processId=%s", strrchr(shell, '/') + 1)), "items.0.verb", "delete");
}
END_TEST

START_TEST(actors_see_and_do_only_their_own)
{
    struct server *server = server_with(TEAM_CONFIG);
    const char *oncall = server_token(server, "oncall");
    const char *second = server_token(server, "second");
    const char *auditor = server_token(server, "auditor");
    const char *bridge = server_token(server, "bridge");
    const char *shell = open_shell(server, oncall);
    const char *turn = textf("/turns/%s", text_at(run_in(server, shell, "echo private", 30), "turn.id"));

    for (const char *const *path =
             STRINGS(shell, textf("%s/turns", shell), textf("%s/events", shell), textf("%s/definition", shell), turn,
                     textf("%s/output", turn), textf("%s/output?follow=true", turn));
         *path; path++) {
        ck_assert_int_eq(get(server, oncall, *path).status, 200);
        assert_refused(get(server, second, *path), 404, "not_found");
    }
    assert_refused(api_try(server, second, textf("%s/abort", shell), NULL, NULL), 404, "not_found");
    ck_assert_uint_eq(count_items(server, second, "/processes") + count_items(server, second, "/changes"), 0);
    ck_assert_uint_eq(count_items(server, auditor, "/definitions"), 0);
    assert_refused(api_try(server, auditor, "/processes", NULL, LAUNCH), 403, "forbidden");
    assert_refused(get(server, oncall, "/audit"), 403, "forbidden");

    const char *const *as_oncall = STRINGS("Turnout-Actor: oncall", "Turnout-Surface: cli");
    assert_refused(get(server, bridge, shell), 404, "not_found");
    assert_refused(http(server, (struct exchange){"GET", shell, second, .headers = as_oncall}), 403, "forbidden");
    assert_refused(http(server, (struct exchange){"POST", "/tokens", bridge, .headers = as_oncall}), 403, "forbidden");
    assert_at(http(server, (struct exchange){"POST", textf("%s/abort", shell), bridge, .headers = as_oncall}).json,
              "process.status", "aborted");
    const json_t *act = at(api_get(server, NULL, "/audit?actor=bridge"), "items.0");
    ck_assert_str_eq(textf("%s %s %s", text_at(act, "actor"), text_at(act, "via"), text_at(act, "surface")),
                     "oncall bridge cli");

    assert_refused(api_try(server, oncall, "/tokens", NULL, "{'actor': 'admin'}"), 403, "forbidden");
    assert_refused(api_try(server, NULL, "/tokens", NULL, "{'actor': 'nobody'}"), 422, "invalid_input");
    const char *own = textf("/tokens/%s", text_at(api_get(server, oncall, "/tokens"), "items.0.id"));
    ck_assert_uint_eq(count_items(server, oncall, "/tokens"), 1);
    ck_assert_ptr_null(strstr(get(server, NULL, "/tokens").body, oncall));
    ck_assert_ptr_null(strstr(sql(server->database_url, "SELECT json_agg(t) FROM tokens t"), oncall));
    assert_refused(http(server, (struct exchange){"DELETE", own, second}), 404, "not_found");
    ck_assert_int_eq(http(server, (struct exchange){"DELETE", own, oncall}).status, 204);
    assert_refused(get(server, oncall, "/me"), 401, "unauthenticated");
    const char *brief = text_at(api_post(server, second, "/tokens", "{'expiresInSeconds': 1}"), "token");
    WAIT_UNTIL(strstr(get(server, brief, "/me").body, "expired"));
}
END_TEST

START_TEST(pages_and_the_feed_miss_nothing)
{
    struct server *server = server_with(SHELL_CONFIG);
    const char *shells[7];
    const char *cursor = "";
    size_t seen = 0;

    for (size_t i = 0; i < COUNT_OF(shells); i++)
        shells[i] = open_shell(server, NULL);
    do {
        const json_t *page = api_get(server, NULL, textf("/processes?limit=3&cursor=%s", cursor));

        for (size_t i = 0; i < json_array_size(at(page, "items")); i++)
            assert_at(page, textf("items.%zu.id", i), strrchr(shells[COUNT_OF(shells) - ++seen], '/') + 1);
        cursor = json_get_text(page, "nextCursor");
    } while (cursor);
    ck_assert_uint_eq(seen, COUNT_OF(shells));

    cursor = "";
    for (size_t i = 0; i < COUNT_OF(shells); i++) {
        const json_t *page = api_get(server, NULL, textf("/changes?limit=1&cursor=%s", cursor));

        assert_at(page, "items.0.processId", strrchr(shells[i], '/') + 1);
        cursor = text_at(page, "nextCursor");
    }
    ck_assert_uint_eq(count_items(server, NULL, textf("/changes?cursor=%s", cursor)), 0);
    struct wire waiting = wire_request(server, "GET", textf("/changes?wait=300&cursor=%s", cursor), "", "");
    ck_assert_int_eq(http(server, (struct exchange){"DELETE", shells[2]}).status, 204);
    assert_contains(wire_finish(&waiting), strrchr(shells[2], '/') + 1);
    assert_contains(waiting.received, "\"deleted\":true");
    assert_refused(get(server, NULL, "/changes?cursor=nonsense"), 422, "invalid_input");
}
END_TEST

START_TEST(the_database_goes_and_comes_back)
{
    struct server *server = server_with(SHELL_CONFIG);
    const char *shell = open_shell(server, NULL);
    const char *command = textf("echo before; %s; echo during; echo ran >> %s", at_gate("down"), scratch("runs"));
    const char *turn = textf("/turns/%s", text_at(run_in(server, shell, command, 0), "turn.id"));
    struct wire output = wire_request(server, "GET", textf("%s/output?follow=true", turn), "", "");

    wire_await(&output, "before");
    const json_t *overdue = api_post(server, NULL, textf("%s/actions/run_command", open_shell(server, NULL)),
                                     "{'input': {'command': 'echo $$ > pid; exec sleep 300', 'timeoutSeconds': 2}}");
    const char *pid_path = textf("%s/pid", server->home);
    WAIT_UNTIL(count_lines(pid_path) == 1);
    postgres_stop(true);
    WAIT_UNTIL(get(server, "", "//readyz").status == 503);
    ck_assert_int_eq(get(server, "", "//healthz").status, 200);
    struct response refusal = api_try(server, NULL, "/processes", "outage", LAUNCH);
    assert_refused(refusal, 503, "database_unavailable");
    ck_assert_str_eq(header_of(refusal.headers, "Retry-After"), "1");
    assert_refused(get(server, NULL, "/processes"), 503, "database_unavailable");
    ck_assert(metric(server, "turnout_database_up") == 0);
    open_gate("down");
    wire_await(&output, "during");
    WAIT_UNTIL(!file_exists(textf("/proc/%ld", strtol(read_file(pid_path), NULL, 10))));

    postgres_start();
    ck_assert(text_ends_with(wire_finish(&output), "\r\n0\r\n\r\n"));
    WAIT_UNTIL(get(server, "", "//readyz").status == 200);
    assert_at(api_get(server, NULL, textf("%s?wait=30", turn)), "result.stdout", "before\nduring\n");
    assert_at(api_get(server, NULL, textf("/turns/%s?wait=30", text_at(overdue, "turn.id"))), "outcome",
              "command_timed_out");
    ck_assert_uint_eq(count_lines(scratch("runs")), 1);
    ck_assert_int_eq(api_try(server, NULL, "/processes", "outage", LAUNCH).status, 201);
}
END_TEST

void add_tests(Suite *suite)
{
    TCase *contract = add_case(suite, "contract");

    tcase_add_test(contract, bad_bodies_are_refused_and_nothing_is_stored);
    tcase_add_test(contract, a_key_runs_once_whatever_happens);
    tcase_add_test(contract, a_process_from_launch_to_deletion);
    tcase_add_test(contract, actors_see_and_do_only_their_own);
    tcase_add_test(contract, pages_and_the_feed_miss_nothing);
    tcase_add_test(add_case(suite, "outage"), the_database_goes_and_comes_back);
}

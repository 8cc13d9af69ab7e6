/* Server-sent events, and a command's output. */
#include "tests/extensions/http/wire.h"

#define SSE "Accept: text/event-stream\r\n"
#define LAST_CHUNK "\r\n0\r\n\r\n"

static const char *output_of(const json_t *reply)
{
    return textf("/turns/%s/output", text_at(reply, "turn.id"));
}

static void assert_piece(struct response piece, const char *bytes, const char *next_offset, const char *done)
{
    ck_assert_str_eq(piece.body, bytes);
    ck_assert_str_eq(header_of(piece.headers, "Turnout-Next-Offset"), next_offset);
    ck_assert_str_eq(header_of(piece.headers, "Turnout-Output-Done"), done);
}

START_TEST(events_stream_and_resume)
{
    struct server *server = server_with(SHELL_CONFIG);
    const char *shell = open_shell(server, NULL);
    struct wire events = wire_request(server, "GET", textf("%s/events?limit=2", shell), SSE, "");
    struct wire changes = wire_request(server, "GET", "/changes?cursor=now", SSE, "");

    wire_await(&events, "id: 1\ndata: {\"seq\":1,\"type\":\"process_created\"");
    ck_assert_str_eq(header_of(events.received, "Content-Type"), "text/event-stream");
    ck_assert_str_eq(header_of(events.received, "X-Accel-Buffering"), "no");
    wire_await(&changes, ": waiting\n\n");
    ck_assert_ptr_null(strstr(changes.received, "data:"));

    int64_t last = json_integer_value(at(run_in(server, shell, "true", 30), "process.lastSeq"));
    wire_await(&events, textf("id: %d\n", (int)last));
    wire_await(&changes, textf("\"lastSeq\":%d,\"deleted\":false}\n\n", (int)last));
    const char *at_id = events.received;
    for (int seq = 1; seq <= last; seq++) {
        at_id = strstr(at_id + 1, "\nid: ");
        ck_assert(text_starts_with(at_id, textf("\nid: %d\n", seq)));
    }

    struct wire resumed =
        wire_request(server, "GET", textf("%s/events?after=1", shell), SSE "Last-Event-ID: 4\r\n", "");
    wire_await(&resumed, "data:");
    assert_contains(resumed.received, "retry: 1000\nid: 5\n");
    const char *cursor = strstr(changes.received, "\nid: ") + strlen("\nid: ");
    resumed = wire_request(server, "GET", "/changes?cursor=now",
                           textf(SSE "Last-Event-ID: %.*s\r\n", (int)strcspn(cursor, "\n"), cursor), "");
    wire_await(&resumed, strrchr(shell, '/') + 1);

    ck_assert_int_eq(http(server, (struct exchange){"DELETE", shell}).status, 204);
    assert_contains(wire_finish(&events), "event: problem\ndata: {\"type\":\"about:blank\",\"title\":\"Not Found\"");
    wire_await(&changes, "\"deleted\":true");
    events = wire_request(server, "GET", textf("%s/events", shell), SSE, "");
    assert_contains(wire_finish(&events), "HTTP/1.1 404");
}
END_TEST

START_TEST(a_revoked_token_ends_its_stream)
{
    struct server *server = server_with(SHELL_CONFIG);
    const json_t *token = api_post(server, NULL, "/tokens", NULL);
    struct server as_other = *server;

    as_other.token = text_at(token, "token");
    struct wire changes = wire_request(&as_other, "GET", "/changes", SSE, "");
    wire_await(&changes, ": waiting");
    ck_assert_int_eq(http(server, (struct exchange){"DELETE", textf("/tokens/%s", text_at(token, "id"))}).status, 204);
    open_shell(server, NULL);
    assert_contains(wire_finish(&changes), "\"code\":\"unauthenticated\"");
}
END_TEST

START_TEST(output_is_exact_and_live)
{
    struct server *server = server_with(SHELL_CONFIG);
    const char *shell = open_shell(server, NULL);
    const char *output = output_of(
        run_in(server, shell,
               textf("printf '<p>'; %s; printf two; %s; printf '\\0\\377' >&2", at_gate("two"), at_gate("end")), 0));
    struct wire followed = wire_request(server, "GET", textf("%s?follow=true", output), "", "");
    struct wire old = wire_open(server);

    wire_send(&old, textf("GET /api/v1%s?follow HTTP/1.0\r\nConnection: keep-alive\r\nAuthorization: Bearer %s\r\n\r\n",
                          output, server->token));
    wire_await(&followed, "<p>");
    wire_await(&old, "<p>");
    ck_assert_str_eq(header_of(followed.received, "Content-Type"), "application/octet-stream");
    ck_assert_str_eq(header_of(followed.received, "X-Content-Type-Options"), "nosniff");
    assert_piece(get(server, NULL, output), "<p>", "3", "false");
    assert_piece(get(server, NULL, textf("%s?offset=3&wait=0.1", output)), "", "3", "false");

    struct wire polling = wire_request(server, "GET", textf("%s?offset=3&wait=25", output), "", "");
    open_gate("two");
    ck_assert(text_ends_with(wire_finish(&polling), "\r\n\r\ntwo"));
    open_gate("end");
    ck_assert(text_ends_with(wire_finish(&followed), "two" LAST_CHUNK));
    ck_assert(text_ends_with(wire_finish(&old), "\r\n\r\n<p>two"));
    ck_assert_str_eq(header_of(old.received, "Content-Length"), "(absent)");

    assert_piece(get(server, NULL, textf("%s?offset=1", output)), "p>two", "6", "true");
    assert_piece(get(server, NULL, textf("%s?offset=6&follow=true", output)), "", "6", "true");
    struct response errors = get(server, NULL, textf("%s?stream=stderr", output));
    ck_assert(errors.length == 2 && memcmp(errors.body, "\0\377", 2) == 0);
    for (const char *const *query = STRINGS("stream=stdin", "offset=-1", "follow=maybe", "latest&follow", "tail=5");
         *query; query++)
        assert_refused(get(server, NULL, textf("%s?%s", output, *query)), 422, "invalid_input");
}
END_TEST

START_TEST(a_reply_stops_at_a_gap)
{
    struct server *server = server_with("extension_loading: {sources: [local-shell]}\n"
                                        "commands: {shell: [bash, -c], log_limit: 1MiB}\n");
    const json_t *reply = run_in(server, open_shell(server, NULL), "seq 1 500000", 30);
    const char *output = output_of(reply);
    AUTO_BUFFER expected = {0};

    for (int i = 1; i <= 500000; i++)
        buffer_printf(&expected, "%d\n", i);
    for (const char *const *follow = STRINGS("false", "true"); *follow; follow++) {
        struct response head = get(server, NULL, textf("%s?follow=%s", output, *follow));
        ck_assert_uint_eq(head.length, MIB);
        ck_assert(memcmp(head.body, expected.data, MIB) == 0);

        struct response gap = get(server, NULL, textf("%s?follow=%s&offset=%zu", output, *follow, MIB));
        assert_refused(gap, 410, "output_gone");
        size_t resume = (size_t)json_get_integer(gap.json, "nextOffset");
        ck_assert_uint_eq(resume, expected.length - 128 * KIB);
        struct response tail = get(server, NULL, textf("%s?follow=%s&offset=%zu", output, *follow, resume));
        ck_assert(text_equal(tail.body, expected.data + resume));
    }
    assert_piece(get(server, NULL, textf("%s?offset=%zu", output, MIB - 1)), textf("%c", expected.data[MIB - 1]),
                 textf("%zu", MIB), "false");
    struct response latest = get(server, NULL, textf("%s?latest=true", output));
    ck_assert(text_equal(latest.body, expected.data + expected.length - 128 * KIB));
    ck_assert_str_eq(header_of(latest.headers, "Turnout-Next-Offset"), textf("%zu", expected.length));
    ck_assert_uint_le(get(server, NULL, textf("%s?wait=0", output)).length, 256 * KIB);
}
END_TEST

/* All that the server has read from files and sockets. */
static int64_t bytes_read(const struct server *server)
{
    return strtoll(read_file(textf("/proc/%d/io", (int)server->pid)) + strlen("rchar: "), NULL, 10);
}

START_TEST(a_stalled_reader_holds_one_piece_and_is_dropped)
{
    struct server *server = server_with(SHELL_CONFIG "http: {client_timeout: 2s}\n");
    const char *output = output_of(run_in(server, open_shell(server, NULL), "head -c 48M /dev/zero | tr '\\0' x", 60));
    int64_t before = bytes_read(server);
    struct wire stalled = wire_request(server, "GET", output, "", "");

    wire_await(&stalled, "xxx");
    WAIT_UNTIL(metric(server, "turnout_connections_open") == 1);
    ck_assert_int_lt(bytes_read(server) - before, 24 * MIB);
    ck_assert(!text_ends_with(wire_finish(&stalled), LAST_CHUNK));
    ck_assert_uint_lt(stalled.length, 24 * MIB);
}
END_TEST

START_TEST(a_stop_answers_everyone_who_waits)
{
    struct server *server = server_with(SHELL_CONFIG);
    const json_t *adopted =
        api_post(server, NULL, "/processes",
                 textf("{'definition': 'local_shell_process', 'input': {'onRestart': 'adopt', 'timeoutSeconds': 60,"
                       " 'initialCommand': 'echo up; %s; echo on'}}",
                       at_gate("restarted")));
    const char *turn = text_at(run_in(server, open_shell(server, NULL), at_gate("never"), 0), "turn.id");
    struct wire waiting = wire_request(server, "GET", textf("/turns/%s?wait=300", turn), "", "");
    struct wire changes = wire_request(server, "GET", "/changes", SSE, "");
    struct wire output = wire_request(server, "GET", textf("%s?follow=true", output_of(adopted)), "", "");

    wire_await(&changes, "data:");
    wire_await(&output, "up\n");
    server_stop(server);
    assert_contains(wire_finish(&waiting), "\"outcome\":\"runner_error\"");
    assert_contains(wire_finish(&changes), "\"code\":\"node_unavailable\"");
    ck_assert(!text_ends_with(wire_finish(&output), LAST_CHUNK));

    open_gate("restarted");
    server_start(server);
    ck_assert_str_eq(get(server, NULL, textf("%s?follow=true&offset=3", output_of(adopted))).body, "on\n");
}
END_TEST

void add_tests(Suite *suite)
{
    TCase *events = add_case(suite, "events");
    TCase *output = add_case(suite, "output");

    tcase_add_test(events, events_stream_and_resume);
    tcase_add_test(events, a_revoked_token_ends_its_stream);
    tcase_add_test(output, output_is_exact_and_live);
    tcase_add_test(output, a_reply_stops_at_a_gap);
    tcase_add_test(output, a_stalled_reader_holds_one_piece_and_is_dropped);
    tcase_add_test(output, a_stop_answers_everyone_who_waits);
}

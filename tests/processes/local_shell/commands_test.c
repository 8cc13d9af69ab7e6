/* What commands do, and what their turns record, while nothing crashes. */
#include "tests/processes/local_shell/shell.h"

#include <cmark.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define REPLACEMENT UTF8_REPLACEMENT

static const struct {
    const char *command;
    const char *expected[7]; /* paths in the turn, each with its value */
} kinds[] = {
    {"echo no >&2; exit 7", {"result.exitCode", "7", "result.stderr", "no\n", "result.signal", "null"}},
    {"kill -KILL $$", {"result.exitCode", "null", "result.signal", "SIGKILL"}},
    {"printf 'a\\0b\\377\\n'", {"result.stdout", "a" REPLACEMENT "b" REPLACEMENT "\n", "result.stdoutBytes", "5"}},
    {"head -c 5000000 /dev/zero | tr '\\0' a >&2; echo END",
     {"result.stdout", "END\n", "result.stderrBytes", "5000000", "result.stderrTruncated", "true"}},
    {"yes | head -1", {"result.stdout", "y\n", "result.stderr", ""}},
    {"ls /proc/$$/fd; true", {"result.stdout", "0\n1\n2\n"}},
    {"exec grep -E '^Sig(Blk|Ign)' /proc/self/status",
     {"result.stdout", "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n"}},
    {"read -r x; echo rc=$?", {"result.stdout", "rc=1\n"}},
    {"true 2>/dev/null </dev/tty || echo no terminal", {"result.stdout", "no terminal\n"}},
    {"cd /tmp\r\npwd\r\n", {"result.stdout", "/tmp\n", "result.stderr", "", "result.command", "cd /tmp\npwd\n"}},
    {"--version", {"result.exitCode", "127"}},
    {"printf '```\\n# heading\\n'", {"result.stdout", "```\n# heading\n"}},
    {"printf 'a 1%%\\ra 99%%\\n\\033[31mFAIL\\033[0m\\n'", {"result.stdout", "a 1%\ra 99%\n\033[31mFAIL\033[0m\n"}},
    {"echo through >/dev/stdout", {"result.stdout", "through\n", "result.leftRunning", "false"}},
    {"kill 0", {"result.signal", "SIGTERM"}},
    {"echo \"$PASSED/$WITHHELD/$LC_TIME/$TURNOUT_DATABASE_URL\"", {"result.stdout", "yes//C/\n"}},
};

START_TEST(each_kind_of_command_gives_its_result)
{
    struct server *server = server_new("main", postgres_new_database(),
                                       "extension_loading: {sources: [local-shell]}\ncommands: {pass_env: [PASSED]}\n");

    memcpy(server->variables, (const char *[]){"PASSED=yes", "WITHHELD=secret", "LC_TIME=C"}, 3 * sizeof(char *));
    server_start(server);
    const char *shell = shell_open(server, "{}");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        json_t *turn = shell_run(server, shell, kinds[i].command, "");

        assert_at(turn, "outcome", "command_finished");
        assert_at(turn, "result.sequence", textf("%zu", i + 1));
        for (const char *const *pair = kinds[i].expected; *pair; pair += 2)
            assert_at(turn, pair[0], pair[1]);
    }

    json_t *turn = shell_run(server, shell, "printf 'a\\0b\\377\\n'", "");
    struct response exact = turn_output(server, turn, "stream=stdout");
    ck_assert_uint_eq(exact.length, 5);
    ck_assert_mem_eq(exact.body, "a\0b\377\n", 5);

    turn = shell_run(server, shell, "yes € | head -n 50000 | tr -d '\\n'", "");
    assert_at(turn, "result.stdoutBytes", "150000");
    assert_at(turn, "result.stdoutTruncated", "true");
    const char *tail = text_at(turn, "result.stdout");
    ck_assert_uint_eq(strlen(tail), 43690 * strlen("€"));
    ck_assert(text_starts_with(tail, "€") && !tail[strspn(tail, "€")]);
    ck_assert_uint_eq(turn_output(server, turn, "stream=stdout").length, 150000);

    assert_at(shell_run(server, shell, textf("echo long #%*s", 65536 - 11, "."), ""), "result.stdout", "long\n");
    ck_assert_uint_eq(count_entries(textf("%s/spool", server->state_dir)), 0);
    /* Only the two long streams have a log. */
    ck_assert_uint_eq(count_entries(textf("%s/logs/%s", server->state_dir, shell)), 2);
}

/* The text of every code block; anything that could be someone's markup fails the test. */
static const char *code_blocks(const char *markdown)
{
    cmark_node *document = cmark_parse_document(markdown, strlen(markdown), CMARK_OPT_DEFAULT);
    cmark_iter *iterator = cmark_iter_new(document);
    struct buffer blocks = {0};

    while (cmark_iter_next(iterator) != CMARK_EVENT_DONE) {
        cmark_node *node = cmark_iter_get_node(iterator);
        cmark_node_type type = cmark_node_get_type(node);

        ck_assert_msg(type != CMARK_NODE_HEADING && type != CMARK_NODE_LINK && type != CMARK_NODE_HTML_BLOCK &&
                          type != CMARK_NODE_HTML_INLINE,
                      "markup escaped in: %s", markdown);
        if (type == CMARK_NODE_CODE_BLOCK)
            buffer_printf(&blocks, "[%s]", cmark_node_get_literal(node));
    }
    cmark_iter_free(iterator);
    cmark_node_free(document);
    return keep_text(buffer_release(&blocks));
}

START_TEST(no_value_escapes_the_markdown)
{
    struct server *server = server_with(shell_config(""));
    const char *shell = shell_open(server, "{}");
    const char *folder = scratch("` <b>[a](b)\n# c``");

    assert_contains(code_blocks(text_at(shell_run(server, shell, "printf '```\\n# heading\\n'", ""), "markdown")),
                    "[```\n# heading\n]");
    assert_contains(
        code_blocks(text_at(shell_run(server, shell, "printf 'a 1%%\\ra 99%%\\n\\033[31mFAIL\\033[0m\\n' >&2", ""),
                            "markdown")),
        "[a 99%\nFAIL\n]");

    ck_assert_int_eq(mkdir(folder, 0755), 0);
    json_t *turn = shell_run(server, shell, ": '\n````\n# heading\r<i>'",
                             textf("'cwd': %s", keep_text(json_to_text(keep_json(json_text(folder))))));
    assert_contains(code_blocks(text_at(turn, "markdown")), "\n````\n# heading<U+000D><i>");
    ck_assert_int_eq(rmdir(folder), 0);
    turn = shell_run(server, shell, "true", "");
    assert_at(turn, "outcome", "runner_error");
    assert_at(turn, "result.started", "false");
    assert_contains(text_at(turn, "result.message"), "cannot enter the directory");
    ck_assert_str_eq(code_blocks(text_at(turn, "markdown")), "[true\n]");
}

START_TEST(only_the_directory_carries_over)
{
    struct server *server = server_with(shell_config(""));
    const char *shell = shell_open(server, "{'timeoutSeconds': '30'}");

    ck_assert_int_eq(mkdir(textf("%s/real", server->home), 0755), 0);
    ck_assert_int_eq(symlink("real", textf("%s/current", server->home)), 0);
    json_t *turn = shell_run(server, shell, "pwd; cd /; export LEFT=1", "'cwd': 'current', 'timeoutSeconds': 45.5");
    assert_at(turn, "result.stdout", textf("%s/current\n", server->home));
    assert_at(turn, "result.timeoutMs", "45500");
    turn = shell_run(server, shell, "echo \"$PWD$LEFT\"", "'cwd': ' '");
    assert_at(turn, "result.stdout", textf("%s/current\n", server->home));
    assert_at(turn, "result.timeoutMs", "30000");
    assert_at(shell_run(server, shell, "true", "'cwd': '/../tmp/./..//'"), "result.cwd", "/");
    assert_at(shell_run(server, shell, "true", "'cwd': '~'"), "result.cwd", server->home);

    static const char *const bad[][3] = {{"true", "'cwd': 'missing'", "cwd"},
                                         {"true", "'cwd': '/dev/null'", "cwd"},
                                         {" \n", "", "command"},
                                         {"true", "'timeoutSeconds': 0", "timeoutSeconds"},
                                         {"true", "'timeoutSeconds': 86401", "timeoutSeconds"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct response refusal = shell_try(server, shell, bad[i][0], bad[i][1], true);

        assert_refused(refusal, 422, "invalid_input");
        assert_at(refusal.json, "errors.0.field", bad[i][2]);
    }
    ck_assert(json_equal(at(process_of(server, turn), "state"),
                         quoted_json("{'pendingCommand': null, 'defaultCwd': '%s', 'nextSequence': 5}", server->home)));

    json_t *once =
        api_post(server, NULL, "/processes?wait=60",
                 "{'definition': 'local_shell_process', 'input': {'initialCommand': 'exit 4', 'closeAfter': true}}");
    assert_at(once, "process.status", "completed");
    assert_at(once, "process.title", "exit 4");
    assert_at(once, "turn.result.exitCode", "4");
    assert_refused(api_try(server, NULL, "/processes", NULL,
                           "{'definition': 'local_shell_process', 'input': {'closeAfter': true}}"),
                   422, "invalid_input");
}

START_TEST(a_timeout_reaches_every_descendant)
{
    struct server *server = server_with(shell_config(""));
    const char *input = textf("{'defaultCwd': '%s', 'timeoutSeconds': 2}", server->home);
    json_t *turns[] = {
        shell_begin(server, shell_open(server, input), "(trap '' TERM; echo $BASHPID >deaf; exec sleep 600) & wait",
                    ""),
        shell_begin(server, shell_open(server, input),
                    "setsid sleep 600 & echo $! >session; timeout 600 sh -c 'echo $$ >group; exec sleep 600'; echo end",
                    ""),
        shell_begin(server, shell_open(server, input), "(sleep 600 & echo $! >orphan); kill -STOP $$", ""),
        /* The server is the backstop of a supervisor that is paused. */
        shell_begin(server, shell_open(server, input), "echo $$ >unwatched; kill -STOP $PPID; exec sleep 600", ""),
    };

    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        json_t *turn = turn_ended(server, turns[i]);

        assert_at(turn, "outcome", "command_timed_out");
        assert_at(turn, "result.stdout", "");
        assert_at(turn, "result.timedOut", "true");
        assert_at(turn, "result.leftRunning", "false");
    }
    for (const char *const *name = STRINGS("deaf", "session", "group", "orphan", "unwatched"); *name; name++)
        ck_assert_msg(!is_alive(pid_in(textf("%s/%s", server->home, *name))), "%s is alive", *name);
}

START_TEST(a_daemon_lives_on_and_can_still_write)
{
    struct server *server = server_with(shell_config(""));
    json_t *turn = shell_run(
        server, shell_open(server, "{}"),
        "mkfifo go; exec 5<>go; (read -r -t 100 <&5; head -c 1000000 /dev/zero && touch alive) & echo started", "");

    assert_at(turn, "outcome", "command_finished");
    assert_at(turn, "result.stdout", "started\n");
    assert_at(turn, "result.timedOut", "false");
    assert_at(turn, "result.leftRunning", "true");
    server_stop(server);
    write_file(textf("%s/go", server->home), "\n");
    WAIT_UNTIL(file_exists(textf("%s/alive", server->home)));
}

START_TEST(cancel_and_abort_answer_for_a_stopped_command)
{
    struct server *server = server_with(shell_config(""));
    struct gate gate = gate_begin(server, "{}", "");

    assert_refused(shell_try(server, gate.process, "true", "", false), 409, "turn_active");
    api_post(server, NULL, textf("/processes/%s/cancel", gate.process), NULL);
    json_t *turn = turn_ended(server, gate.turn);
    assert_at(turn, "outcome", "runner_error");
    assert_at(turn, "result.cancelled", "true");
    assert_at(turn, "result.stdout", "before\n");
    ck_assert(!is_alive(gate.shell));
    assert_at(shell_run(server, gate.process, "echo on", ""), "result.stdout", "on\n");

    gate = gate_begin(server, "{}", "");
    ck_assert_int_eq(kill(gate.supervisor, SIGSTOP), 0);
    assert_at(api_post(server, NULL, textf("/processes/%s/abort", gate.process), NULL), "process.status", "aborted");
    ck_assert(!is_alive(gate.shell));
    assert_at(turn_ended(server, gate.turn), "status", "superseded");
}

static long long file_size(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_size : -1;
}

START_TEST(past_the_log_limit_there_is_a_gap_and_then_the_tail)
{
    struct server *server = server_with(shell_config("log_limit: 300000"));
    const char *shell = shell_open(server, "{}");
    /* 100,000 lines of 10 bytes, so each offset has a known text. */
    json_t *turn = shell_begin(server, shell, "mkfifo go; exec 5<>go; seq 100000000 100099999; read -r -t 100 <&5", "");
    const char *tail_start = textf("%d", 1000000 - 131072);

    WAIT_UNTIL(text_equal(turn_output(server, turn, "offset=999990").body, "100099999\n"));
    for (int ended = 0; ended < 2; ended++) {
        struct response start = turn_output(server, turn, "offset=0&follow=true");
        struct response gap = turn_output(server, turn, "offset=300000");

        ck_assert_uint_eq(start.length, 300000);
        ck_assert(text_starts_with(start.body, "100000000\n") && text_ends_with(start.body, "\n100029999\n"));
        assert_refused(gap, 410, "output_gone");
        assert_at(gap.json, "nextOffset", tail_start);
        ck_assert_uint_eq(turn_output(server, turn, textf("offset=%s", tail_start)).length, 131072);
        struct response latest = turn_output(server, turn, "offset=0&latest=true");
        ck_assert_uint_eq(latest.length, 131072);
        ck_assert(text_ends_with(latest.body, "\n100099999\n"));
        if (!ended)
            write_file(textf("%s/go", server->home), "\n");
        turn = turn_ended(server, turn);
    }
    assert_at(turn, "result.stdoutBytes", "1000000");
    ck_assert(text_ends_with(text_at(turn, "result.stdout"), "\n100099999\n"));
    ck_assert_str_eq(
        turn_output(server, shell_begin(server, shell, "echo a; sleep 0.05; echo b", ""), "follow=true").body,
        "a\nb\n");

    const char *logs = textf("%s/logs/%s", server->state_dir, shell);
    ck_assert_int_eq(unlink(textf("%s/%s.stdout", logs, text_at(turn, "id"))), 0);
    assert_at(turn_output(server, turn, "offset=0").json, "nextOffset", tail_start);

    turn = shell_begin(server, shell, "yes", "'timeoutSeconds': 1");
    assert_at(shell_run(server, shell_open(server, "{}"), "echo meanwhile", ""), "result.stdout", "meanwhile\n");
    assert_at(turn_ended(server, turn), "outcome", "command_timed_out");
    ck_assert_int_eq(file_size(textf("%s/%s.stdout", logs, text_at(turn, "id"))), 300000);

    ck_assert_int_eq(http(server, (struct exchange){"DELETE", textf("/processes/%s", shell)}).status, 204);
    WAIT_UNTIL(!file_exists(logs));
}

START_TEST(commands_beyond_max_running_queue_in_order)
{
    struct server *server = server_with(shell_config("max_running: 1"));
    struct gate gate = gate_begin(server, "{}", "");
    json_t *turns[3];

    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        turns[i] = shell_begin(server, shell_open(server, "{}"), textf("echo %zu >>order", i), "");
        assert_at(turns[i], "status", "queued");
    }
    ck_assert_uint_eq(count_entries(textf("%s/spool", server->state_dir)), 1);
    json_t *cancelled = api_post(server, NULL, textf("/processes/%s/cancel", text_at(turns[1], "processId")), NULL);
    assert_at(cancelled, "turn.outcome", "runner_error");
    assert_at(cancelled, "turn.result.started", "false");
    assert_at(cancelled, "turn.result.cancelled", "true");
    gate_open(&gate);
    assert_at(turn_ended(server, turns[2]), "result.exitCode", "0");
    ck_assert_str_eq(read_file(textf("%s/order", server->home)), "0\n2\n");
}

START_TEST(a_profile_that_swallows_commands_is_caught)
{
    struct server *server =
        server_new("main", postgres_new_database(), "extension_loading: {sources: [local-shell]}\n");
    const char *profile = textf("%s/.bash_profile", server->home);

    write_file(profile, "exec sh\n");
    server_start(server);
    WAIT_UNTIL(strstr(server_log(server), "login profile"));
    const char *shell = shell_open(server, "{}");
    json_t *turn = shell_run(server, shell, "echo hello", "");
    assert_at(turn, "outcome", "runner_error");
    assert_at(turn, "result.started", "false");
    assert_contains(text_at(turn, "result.message"), ".bash_profile");

    write_file(profile, "sleep 0.5\n");
    assert_at(shell_run(server, shell, "echo hello", ""), "result.stdout", "hello\n");
    assert_contains(server_log(server), "the shell is slow");
}

START_TEST(only_operators_launch_and_only_owners_see)
{
    struct server *server = server_with(textf("%sactors: {oncall: {}, second: {}, auditor: {}}\n"
                                              "extensions: {local-shell: {operators: [oncall, second]}}\n",
                                              shell_config("")));
    const char *launch = "{'definition': 'local_shell_process', 'input': {'initialCommand': 'echo mine'}}";
    json_t *turn = at(api_post(server, server_token(server, "oncall"), "/processes?wait=60", launch), "turn");
    const char *second = server_token(server, "second");

    assert_at(turn, "actor", "oncall");
    assert_refused(api_try(server, server_token(server, "auditor"), "/processes", NULL, launch), 403, "forbidden");
    assert_refused(http(server, (struct exchange){"GET", textf("/turns/%s/output", text_at(turn, "id")), second}), 404,
                   "not_found");
    assert_refused(api_try(server, second, textf("/processes/%s/actions/run_command", text_at(turn, "processId")), NULL,
                           "{'input': {'command': 'true'}}"),
                   404, "not_found");
    ck_assert_str_eq(turn_output(server, turn, "stream=stdout").body, "mine\n");
}

void add_tests(Suite *suite)
{
    tcase_add_test(add_case(suite, "kinds"), each_kind_of_command_gives_its_result);
    tcase_add_test(add_case(suite, "markdown"), no_value_escapes_the_markdown);
    tcase_add_test(add_case(suite, "state"), only_the_directory_carries_over);
    tcase_add_test(add_case(suite, "timeout"), a_timeout_reaches_every_descendant);
    tcase_add_test(add_case(suite, "daemon"), a_daemon_lives_on_and_can_still_write);
    tcase_add_test(add_case(suite, "cancel"), cancel_and_abort_answer_for_a_stopped_command);
    tcase_add_test(add_case(suite, "gap"), past_the_log_limit_there_is_a_gap_and_then_the_tail);
    tcase_add_test(add_case(suite, "queue"), commands_beyond_max_running_queue_in_order);
    tcase_add_test(add_case(suite, "profile"), a_profile_that_swallows_commands_is_caught);
    tcase_add_test(add_case(suite, "access"), only_operators_launch_and_only_owners_see);
}

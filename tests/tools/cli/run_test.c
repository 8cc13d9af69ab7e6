/* `run` as a script sees it: bytes, exit statuses, and what happens when the server goes away. */
#include "tests/support/loopback.h"
#include "tests/tools/cli/job.h"

#include <signal.h>

START_TEST(passes_bytes_and_arguments_exactly)
{
    site_start();
    ck_assert_str_eq(script(3, "turnout run -- 'echo out; echo err >&2; exit 3'"), "out\n");
    ck_assert_str_eq(script_errors(), "err\n");
    ck_assert_str_eq(script(0, "turnout run 'printf \"a\\0\\377\\033[1m\"' | od -An -tx1"), " 61 00 ff 1b 5b 31 6d\n");
    ck_assert_str_eq(script(0, "turnout run printf '[%%s]' 'a b' \"it's\" '$HOME' '' '*' '~' --json"),
                     "[a b][it's][$HOME][][*][~][--json]");
    script(127, "turnout run A=1 true");
    script(0, "turnout run seq 100000 | cmp - <(seq 100000)");
    assert_at(newest_process(), "status", "completed");

    script(0, "mkdir sub");
    ck_assert_str_eq(script_line("cd sub; turnout run --cwd . pwd"), at_home("sub"));
    assert_at(parsed(script(4, "turnout run --json 'echo hi; exit 4'")), "result.stdout", "hi\n");

    ck_assert_str_eq(script(0, "echo data > in; turnout run cat < in"), "");
    assert_contains(script_errors(), "input is not forwarded");

    const char *process = script_line("turnout launch local_shell_process");
    script(0, "turnout run --process %s --cwd sub true", process);
    ck_assert_str_eq(script_line("turnout run --process %s pwd", process), at_home("sub"));
    assert_at(newest_process(), "status", "waiting");
}
END_TEST

START_TEST(exits_as_the_contract_says)
{
    static const struct {
        const char *arguments;
        int status;
        const char *says;
    } cases[] = {
        {"'kill -KILL $$'", 137, ""},
        {"'kill -36 $$'", 164, ""},
        {"'exit 124'", 124, ""},
        {"--timeout 200ms sleep 60", 124, "timed out"},
        {"--cwd /no/such/place true", 125, "/no/such/place"},
        {"--timeout 0 true", 125, "timeoutSeconds"},
        {"--timeout soon true", 125, "--timeout must be"},
        {"--timout 1 true", 125, "did you mean --timeout"},
        {"' '", 125, "empty"},
        {"$'\\377'", 125, "UTF-8"},
        {"--reason why true", 125, "needs --workspace"},
        {"--process prc_x --node main true", 125, "cannot go with --process"},
        {"--workspace nowhere true", 125, "nowhere"},
        {"--node nowhere --retry-for 0 true", 125, "node"},
        {"--idempotency-key $'a\\r\\nb' true", 125, "printable"},
        {"--state-dir /no/such/state --retry-for 0 true", 125, "turnout serve"},
    };

    site_start();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        script(cases[i].status, "turnout run %s", cases[i].arguments);
        assert_contains(script_errors(), cases[i].says);
    }
}
END_TEST

START_TEST(a_key_runs_once_and_gaps_are_reported)
{
    site_start();
    for (int i = 0; i < 2; i++)
        ck_assert_str_eq(script(5, "turnout run --idempotency-key k 'echo ran >> runs; echo hi; exit 5'"), "hi\n");
    ck_assert_uint_eq(count_lines(at_home("runs")), 1);
    script(125, "turnout run --idempotency-key k true");
    assert_contains(script_errors(), "idempotency_key_reused");
    script(0, "turnout delete --yes %s", text_at(newest_process(), "id"));
    script(123, "turnout run --idempotency-key k 'echo ran >> runs; echo hi; exit 5'");
    assert_contains(script_errors(), "(gone)");
    ck_assert_uint_eq(count_lines(at_home("runs")), 1);

    script(0, "turnout run --json seq 500000 > /dev/null");
    const char *kept = script(0, "turnout logs %s", text_at(newest_process(), "id"));
    const char *notice = strstr(script_errors(), "did not keep ");
    ck_assert_ptr_nonnull(notice);
    ck_assert(text_starts_with(kept, "1\n2\n") && text_ends_with(kept, "499999\n500000\n"));
    ck_assert_uint_eq(strlen(kept) + strtoul(notice + strlen("did not keep "), NULL, 10), 3388895);
}
END_TEST

START_TEST(signals_cancel_and_a_closed_pipe_does_not)
{
    site_start();
    for (const int *number = (const int[]){SIGINT, SIGTERM, 0}; *number; number++) {
        struct job job = job_start("exec turnout run " HELD);

        job_expect(&job, "early");
        kill(job.pid, *number);
        ck_assert_int_eq(job_wait(&job), 130);
        assert_contains(job_errors(&job), "cancelled by admin");
        assert_at(newest_process(), "status", "completed");
    }
    struct job job = job_start("exec turnout run " HELD);
    job_expect(&job, "early");
    assert_contains(script(0, "turnout cancel %s", text_at(newest_process(), "turnId")), "cancelled");
    ck_assert_int_eq(job_wait(&job), 130);

    script(141, "turnout run 'until [ -e go ]; do echo y; sleep 0.02; done' | head -1");
    assert_contains(script_errors(), "turnout logs -f");
    assert_at(newest_process(), "status", "active");
    assert_contains(script(0, "turnout abort %s", text_at(newest_process(), "id")), "aborted");
}
END_TEST

START_TEST(rides_out_restarts)
{
    site_start();
    struct job adopted = job_start("exec turnout run --adopt " HELD);
    job_expect(&adopted, "early");
    struct job watcher = job_start("exec turnout logs -f %s", text_at(newest_process(), "id"));
    job_expect(&watcher, "early");
    struct job lost = job_start("exec turnout run 'echo begun; sleep 600'");
    struct job impatient =
        job_start("exec turnout run --adopt --retry-for 0 'echo begun; until [ -e go ]; do sleep 0.02; done'");
    job_expect(&lost, "begun");
    job_expect(&impatient, "begun");

    server_kill(site);
    ck_assert_int_eq(job_wait(&impatient), 123);
    assert_contains(job_errors(&impatient), "turnout logs -f trn_");
    server_start(site);
    ck_assert_int_eq(job_wait(&lost), 123);
    ck_assert_str_eq(job_output(&lost), "begun\n");
    assert_contains(script(0, "turnout recovery --pending"), "turnout act prc_");

    /* The second restart is a graceful one, and moves the server to another port. */
    struct job stopped = job_start("exec turnout run 'trap \"exit 0\" TERM; echo begun; sleep 600 & wait'");
    job_expect(&stopped, "begun");
    server_stop(site);
    struct job latecomer = job_start("exec turnout run --retry-for 1m echo made it");
    site->listen = textf("127.0.0.1:%d", free_port());
    site->url = textf("http://%s", site->listen);
    server_start(site);
    write_file(at_home("go"), "");

    ck_assert_int_eq(job_wait(&adopted), 7);
    ck_assert_str_eq(job_output(&adopted), "early\nlate\n");
    ck_assert_str_eq(job_errors(&adopted), "");
    ck_assert_int_eq(job_wait(&watcher), 0);
    ck_assert_str_eq(job_output(&watcher), "early\nlate\n");
    ck_assert_int_eq(job_wait(&latecomer), 0);
    ck_assert_int_eq(job_wait(&stopped), 130);
    assert_contains(job_errors(&stopped), "shut down");
    ck_assert_uint_eq(count_lines(at_home("runs")), 1);
}
END_TEST

START_TEST(waits_for_approval)
{
    site_start();
    const char *oncall = as_actor("oncall");
    const char *lead = as_actor("lead");
    struct job job = job_start(
        "%s exec turnout run -w guarded --reason tidy $'echo ran >> runs; echo ok # \\u202e\\nexit 2'", oncall);
    const char *turn = waiting_turn();

    WAIT_UNTIL(strstr(job_errors(&job), textf("approval by lead, who can run: turnout approve %s", turn)));
    const char *shown = script(2, "%s turnout approve %s", lead, turn);
    assert_contains(script_errors(), "--yes");
    for (const char *const *part = STRINGS("oncall", "tidy", "NONE", "# <U+202E>\n", "| exit 2", "2 lines"); *part;
         part++)
        assert_contains(shown, *part);
    script(2, "%s turnout approve --yes %s", lead, text_at(newest_process(), "id"));
    script(1, "%s turnout approve --yes %s", oncall, turn);
    assert_contains(script_errors(), "forbidden");
    ck_assert(!file_exists(scratch("guarded/runs")));

    script(0, "%s turnout approve --yes %s", lead, turn);
    ck_assert_int_eq(job_wait(&job), 2);
    ck_assert_str_eq(job_output(&job), "ok\n");
    ck_assert_str_eq(script(0, "turnout logs %s", turn), "ok\n");
    script(1, "%s turnout deny --yes %s", lead, turn);
    assert_contains(script_errors(), "allowed by lead");

    job = job_start("%s exec turnout run -w guarded 'echo ran >> runs'", oncall);
    script(0, "%s turnout deny %s --yes --note 'not today'", lead, waiting_turn());
    ck_assert_int_eq(job_wait(&job), 126);
    assert_contains(job_errors(&job), "denied by lead: not today");

    job = job_start("%s exec turnout run -w guarded 'echo ran >> runs'", oncall);
    turn = waiting_turn();
    kill(job.pid, SIGINT);
    ck_assert_int_eq(job_wait(&job), 130);
    assert_at(script_json("turnout show --json %s", turn), "outcome", "cancelled");
    ck_assert_uint_eq(count_lines(scratch("guarded/runs")), 1);
}
END_TEST

void add_tests(Suite *suite)
{
    tcase_add_test(add_case(suite, "bytes"), passes_bytes_and_arguments_exactly);
    tcase_add_test(add_case(suite, "statuses"), exits_as_the_contract_says);
    tcase_add_test(add_case(suite, "keys"), a_key_runs_once_and_gaps_are_reported);
    tcase_add_test(add_case(suite, "signals"), signals_cancel_and_a_closed_pipe_does_not);
    tcase_add_test(add_case(suite, "restarts"), rides_out_restarts);
    tcase_add_test(add_case(suite, "approval"), waits_for_approval);
}

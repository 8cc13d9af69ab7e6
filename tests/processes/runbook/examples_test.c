/* The runbooks of docs/examples, in the sandbox where this machine has one. */
#include "tests/processes/runbook/site.h"

#include <sys/stat.h>
#include <unistd.h>

/* Runs a script in the workspace, as its owner, and gives its output. */
static const char *shell(const char *script)
{
    struct subprocess_options options = {.argv = STRINGS("sh", "-ec", script),
                                         .directory = scratch("app"),
                                         .switch_user = geteuid() == 0,
                                         .uid = NOBODY,
                                         .gid = NOBODY};
    AUTO(subprocess_result_free) struct subprocess_result result = {0};
    struct error err = {0};

    ck_assert_msg(subprocess_run(&options, &result, &err), "%s", err.message);
    ck_assert_msg(result.exit_code == 0, "%s: %s", script, buffer_text(&result.errors));
    return textf("%s", buffer_text(&result.output));
}

static void start_with(const char *name)
{
    const char *text = read_file(textf(SOURCE_ROOT "/docs/examples/runbooks/%s.yaml", name));
    const char *pause = strstr(text, "wait: 10s");

    mkdir(scratch("runbooks"), 0755);
    make_workspace("app");
    write_file(scratch("runbooks/%s.yaml", name),
               pause ? textf("%.*swait: 1ms%s", (int)(pause - text), text, pause + strlen("wait: 10s")) : text);
    bool works = shell("bwrap --unshare-all --ro-bind / / --proc /proc echo yes 2>/dev/null || true")[0];
    site_start(skip_unless(works, "a working bubblewrap") ? "" : "sandbox: bubblewrap");
}

static json_t *deploy(const char *version, const char *answer)
{
    json_t *process = launch("oncall", "deploy", textf("{'version': '%s'}", version));

    process = at_rest(act("lead", process, "allow", "{}"));
    return answer ? at_rest(act("lead", process, answer, "{}")) : process;
}

START_TEST(deploy_gates_and_rolls_back)
{
    start_with("deploy");
    shell("mkdir -p artifacts build/bin\n"
          "for version in v1 v2 v3; do\n"
          "  printf '#!/bin/sh\\necho %s >> ran\\n' $version > build/bin/restart\n"
          "  printf '#!/bin/sh\\ntest %s != v2\\n' $version > build/bin/health\n"
          "  chmod +x build/bin/*\n"
          "  (cd artifacts; tar -czf app-$version.tar.gz -C ../build .; sha256sum app-$version.tar.gz > "
          "app-$version.tar.gz.sha256)\n"
          "done\n"
          "echo >> artifacts/app-v3.tar.gz");

    assert_at(deploy("v1", "allow"), "status", "completed");
    json_t *denied = deploy("v2", "deny");
    assert_contains(text_at(turn_of(denied, "changes"), "result.stdout"), "bin/health differ");
    ck_assert_str_eq(ran(), "v1\n");

    json_t *unhealthy = deploy("v2", "allow");
    assert_contains(story(unhealthy), "health:failure roll_back:success rolled_back:failed");
    act("oncall", unhealthy, "dismiss", "{}");
    assert_contains(story(deploy("v3", NULL)), "unpack:failed");
    ck_assert_str_eq(shell("readlink current"), "releases/v1\n");
    ck_assert_str_eq(ran(), "v1\nv2\nv1\n");
}

START_TEST(backup_verifies_before_it_prunes)
{
    start_with("backup");
    shell("mkdir data backups; echo precious > 'data/a file'; touch backups/data-2001.tar.gz backups/data-2002.tar.gz");

    assert_at(at_rest(launch("admin", "backup", "{'keep': 2}")), "status", "completed");
    ck_assert_str_eq(
        shell("cd backups; sha256sum --quiet -c *.sha256; ls | head -n 1; ls | wc -l; tar -xOzf data-*Z.tar.gz"),
        "data-2002.tar.gz\n3\nprecious\n");

    /* diff cannot compare a FIFO, so this archive is not proven. */
    shell("mkfifo data/pipe");
    ck_assert_str_eq(story(at_rest(launch("admin", "backup", "{'keep': 1}"))),
                     "hold_workspace:held archive:success verify:failed");
    ck_assert_str_eq(shell("ls backups/data-*.tar.gz | wc -l"), "2\n");
}

START_TEST(clean_up_deletes_only_what_it_showed)
{
    start_with("clean_up");
    shell("mkdir logs; cd logs; touch -d '40 days ago' 'old one' ./-rf revived; touch new");

    json_t *denied = at_rest(launch("admin", "clean_up", "{}"));
    assert_contains(text_at(turn_of(denied, "show"), "result.stdout"), "logs/old one\n");
    assert_at(at_rest(act("lead", denied, "deny", "{}")), "status", "completed");
    ck_assert_str_eq(shell("ls logs | wc -l"), "4\n");

    json_t *process = at_rest(launch("admin", "clean_up", "{}"));
    shell("cd logs; touch -d '40 days ago' unlisted; touch -d '1 minute' revived");
    assert_at(at_rest(act("lead", process, "allow", "{}")), "status", "completed");
    ck_assert_str_eq(shell("ls -A . logs"), ".:\nlogs\n\nlogs:\nnew\nrevived\nunlisted\n");
    assert_contains(story(at_rest(launch("admin", "clean_up", "{'days': 50}"))), "anything:failure forget:success");
}

START_TEST(the_reference_file_runs_as_written)
{
    put_runbook("smoke_test", "inputs: {target: {required: true}}\n"
                              "turns: {probe: {run: 'echo smoke $INPUT_TARGET >> ran', next: {success: completed}}}");
    write_file(scratch("runbooks/deploy.yaml"), read_file(SOURCE_ROOT "/tests/processes/runbook/reference.yaml"));
    make_workspace("app");
    shell(
        "for name in make ship; do printf '#!/bin/sh\\necho %s \"$@\" >> ran\\n' $name > $name; chmod +x $name; done");
    site_start("env: {PATH: '.:/usr/bin:/bin'}");

    assert_refused(try_launch("oncall", "deploy", "{'version': '1.2'}"), 422, "invalid_input");
    assert_at(launch("dev", "deploy", "{'version': 'v1'}"), "selectedTurn", "await_approval");
    json_t *process = at_rest(launch("oncall", "deploy", "{'version': 'v1.2'}"));
    act("lead", process, "allow", "{}");
    at_turn(act("oncall", process, "answer", "{'text': 'OPS-7'}"), "settle", "running");
    site_skip_waits();
    assert_at(at_rest(process), "status", "completed");
    ck_assert_str_eq(ran(), "make VERSION=v1.2\nship staging OPS-7\nsmoke staging\n");
}

void add_example_tests(Suite *suite)
{
    TCase *examples = add_case(suite, "examples");

    tcase_add_test(examples, the_reference_file_runs_as_written);
    tcase_add_test(examples, deploy_gates_and_rolls_back);
    tcase_add_test(examples, backup_verifies_before_it_prunes);
    tcase_add_test(examples, clean_up_deletes_only_what_it_showed);
}

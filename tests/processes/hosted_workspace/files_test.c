#include "tests/processes/hosted_workspace/site.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct response fetch(const char *process, const char *query)
{
    return http(site, (struct exchange){"GET", textf("/processes/%s/files?%s", process, query), token_of("auditor")});
}

START_TEST(edits_wait_for_approval_and_apply_what_was_shown)
{
    shell_in_app("printf 'one\\ntwo\\n\\377\\n' > script; chmod 750 script; ln -s script link");
    /* A `diff` that comes first on the server's PATH is not the one that is run. */
    ck_assert_int_eq(symlink("/bin/false", textf("%s/diff", make_workspace("bin"))), 0);
    site_configure(SHELL_ON, "", "");
    site->variables[0] = textf("PATH=%s:%s", scratch("bin"), getenv("PATH"));
    server_start(site);
    const char *process = launch("oncall", "");

    json_t *asked = act("oncall", process, "edit_file", "'path': 'link', 'oldText': 'two', 'newText': '2\\u202e'");
    assert_at(asked, "request.path", "script");
    assert_contains(text_at(asked, "request.diff"),
                    "--- a/script\n+++ b/script\n@@ -1,3 +1,3 @@\n one\n-two\n+2<U+202E>\n");
    ck_assert_str_eq(fetch(process, "path=script").body, "one\ntwo\n\377\n");
    assert_at(ended(allow("oncall", asked)), "outcome", "applied");
    ck_assert_str_eq(read_file(in_app("script")), "one\n2\xe2\x80\xae\n\377\n");
    ck_assert_str_eq(shell_in_app("stat -c %a script; ls -A"), "750\nlink\nscript\n");

    asked = act("oncall", process, "write_file", "'path': 'new/deep/file', 'content': 'a\\r\\nb'");
    assert_contains(text_at(asked, "request.diff"), "--- /dev/null\n+++ b/new/deep/file\n");
    ck_assert(!file_exists(in_app("new")));
    ended(allow("oncall", asked));
    ck_assert_str_eq(shell_in_app("test -O new/deep/file; cat new/deep/file"), "a\r\nb");

    asked = act("oncall", process, "write_file", "'path': 'script', 'content': ''");
    shell_in_app("echo theirs > script");
    json_t *rejected = ended(allow("oncall", asked));
    assert_at(rejected, "outcome", "rejected");
    assert_contains(text_at(rejected, "result.message"), "changed since the request");
    ck_assert_str_eq(read_file(in_app("script")), "theirs\n");

    asked = act("oncall", process, "write_file", "'path': 'new/deep/planted', 'content': ''");
    shell_in_app(textf("rm -r new/deep; ln -s %s new/deep", make_workspace("outside")));
    assert_at(ended(allow("oncall", asked)), "outcome", "rejected");
    ck_assert(!file_exists(scratch("outside/planted")));

    json_t *page = fetch(process, "limit=2").json;
    assert_at(page, "items.0.type", "symlink");
    assert_at(page, "items.1.type", "directory");
    page = fetch(process, textf("cursor=%s", text_at(page, "nextCursor"))).json;
    assert_at(page, "items.0.name", "script");
    assert_at(page, "items.0.size", "7");
    assert_at(page, "nextCursor", "null");
    assert_refused(fetch(process, "path=missing"), 404, "not_found");
}
END_TEST

START_TEST(bad_paths_and_edits_are_refused_with_the_cause)
{
    const struct {
        const char *path;
        const char *cause;
        bool readable;
    } cases[] = {
        {"../outside/file", "outside the workspace"},
        {"sub/../../outside/file", "outside the workspace"},
        {scratch("outside/file"), "outside the workspace"},
        {"up/outside/file", "outside the workspace"},
        {"absolute", "outside the workspace"},
        {"dangling", "outside the workspace"},
        {"loop", "too many links"},
        {"fifo", "not an ordinary file"},
        {"large", "2 MiB"},
        {"twice/below", "Not a directory"},
        {"sub", "is a folder", true},
        {".git/config", "inside .git", true},
        {"sub/../.git/config", "inside .git", true},
        {"hooks/../config", "inside .git", true},
        {"sub/.GIT", "inside .git", true},
    };

    write_file(textf("%s/file", make_workspace("outside")), "theirs");
    shell_in_app("mkdir -p sub .git/hooks; touch .git/config sub/.GIT; mkfifo fifo; truncate -s 2097153 large;"
                 "ln -s .. up; ln -s $PWD/../outside/file absolute; ln -s ../outside/new dangling; ln -s loop loop;"
                 "ln -s .git/hooks hooks; echo aaa > twice");
    site_start("approval_mode: auto-edit", "");
    const char *process = launch("oncall", "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct response written =
            try_act("oncall", process, "write_file", textf("'path': '%s', 'content': 'x'", cases[i].path));

        assert_refused(written, 422, "invalid_input");
        assert_contains(written.body, cases[i].cause);
        ck_assert_int_eq(fetch(process, textf("path=%s", cases[i].path)).status, cases[i].readable ? 200 : 422);
    }
    ck_assert_str_eq(shell_in_app("cat ../outside/* .git/config"), "theirs");
    assert_contains(try_act("oncall", process, "edit_file", "'path': 'twice', 'oldText': 'aa', 'newText': ''").body,
                    "more than once");
    assert_contains(try_act("oncall", process, "edit_file", "'path': 'twice', 'oldText': 'b', 'newText': ''").body,
                    "not in the file");

    AUTO_BUFFER largest = {0};
    while (largest.length < 2 * MIB)
        buffer_add_text(&largest, "0123456789abcdef");
    json_t *edit = act("oncall", process, "write_file", textf("'path': 'largest', 'content': '%s'", largest.data));
    assert_at(ended(edit), "outcome", "applied");
    ck_assert_uint_eq(fetch(process, "path=largest").length, 2 * MIB);

    shell_in_app("chmod 555 sub");
    assert_contains(
        text_at(ended(act("oncall", process, "write_file", "'path': 'sub/a', 'content': ''")), "result.message"),
        "Permission denied");
    shell_in_app("chmod 755 sub");
}
END_TEST

START_TEST(a_folder_that_keeps_turning_into_a_link_lets_nothing_out)
{
    write_file(textf("%s/file", make_workspace("outside")), "theirs");
    shell_in_app("mkdir sub; ln -s ../outside twin");
    site_start("approval_mode: yolo", "");
    const char *process = launch("oncall", "");
    const char *folder = in_app("sub");
    const char *twin = in_app("twin");
    pid_t swapper = fork();

    if (swapper == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (renameat2(AT_FDCWD, folder, AT_FDCWD, twin, RENAME_EXCHANGE) == 0)
            usleep(20);
        _exit(1);
    }
    for (int accepted = 0; accepted < 30;) {
        struct response written = try_act("oncall", process, "write_file", "'path': 'sub/file', 'content': 'ours'");

        ck_assert(!strstr(fetch(process, "path=sub/file").body, "theirs"));
        if (written.status == 200)
            accepted += ended(at(written.json, "turn")) != NULL;
        else
            assert_refused(written, 422, "invalid_input");
    }
    ck_assert_int_eq(waitpid(swapper, NULL, WNOHANG), 0);
    kill(swapper, SIGKILL);
    waitpid(swapper, NULL, 0);
    ck_assert_str_eq(shell_in_app("ls -A ../outside; cat ../outside/file"), "file\ntheirs");
}
END_TEST

void add_tests(Suite *suite)
{
    TCase *files = add_case(suite, "files");

    tcase_add_test(files, edits_wait_for_approval_and_apply_what_was_shown);
    tcase_add_test(files, bad_paths_and_edits_are_refused_with_the_cause);
    tcase_add_test(files, a_folder_that_keeps_turning_into_a_link_lets_nothing_out);
}

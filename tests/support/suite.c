#include "tests/support/suite.h"

#include "tests/support/postgres.h"
#include "tests/support/server.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TEST_TIMEOUT_SECONDS = 180, SHOWN_LOG_BYTES = 3000 };

static char suite_path[] = "/tmp/turnout-test.XXXXXX";
static char *test_path;
static json_t *kept_values;
static char **kept_texts;
static size_t kept_text_count;

const char *suite_folder(void)
{
    return suite_path;
}

char *keep_text(char *text)
{
    if (kept_text_count % 1024 == 0)
        kept_texts = xrealloc(kept_texts, (kept_text_count + 1024) * sizeof(char *));
    return kept_texts[kept_text_count++] = text;
}

json_t *keep_json(json_t *value)
{
    if (!kept_values)
        kept_values = json_array();
    json_push(kept_values, value);
    return value;
}

#define FORMATTED(name, format)                                                                                        \
    va_list arguments;                                                                                                 \
    va_start(arguments, format);                                                                                       \
    char *(name) = keep_text(xvasprintf((format), arguments));                                                         \
    va_end(arguments)

const char *textf(const char *format, ...)
{
    FORMATTED(text, format);
    return text;
}

const char *scratch(const char *format, ...)
{
    FORMATTED(name, format);
    return textf("%s/%s", test_path, name);
}

json_t *quoted_json(const char *format, ...)
{
    struct error err = {0};

    FORMATTED(text, format);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    json_t *value = json_read(text, strlen(text), &err);
    ck_assert_msg(value, "%s: %.1000s", err.message, text);
    return keep_json(value);
}

void write_file(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    ck_assert_msg(fd >= 0 && fd_write_all(fd, text, strlen(text)), "cannot write %s", path);
}

const char *read_file(const char *path)
{
    struct buffer bytes = {0};
    struct error err = {0};
    bool whole = file_read(path, 256 * MIB, &bytes, &err);
    const char *text = keep_text(buffer_release(&bytes));

    return whole ? text : "";
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

size_t count_lines(const char *path)
{
    size_t count = 0;

    for (const char *text = read_file(path); *text; text++)
        count += *text == '\n';
    return count;
}

json_t *at(const json_t *value, const char *path)
{
    while (value && *path) {
        size_t length = strcspn(path, ".");

        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, length);
        path += length + (path[length] == '.');
    }
    return (json_t *)value;
}

const char *text_at(const json_t *value, const char *path)
{
    const json_t *member = at(value, path);

    if (!member)
        return "(absent)";
    return keep_text(json_is_string(member) ? xstrdup(json_string_value(member)) : json_to_text(member));
}

bool pause_before(int64_t deadline_ms)
{
    usleep(10000);
    return clock_elapsed_ms() < deadline_ms;
}

bool skip_unless(bool available, const char *what)
{
    if (available)
        return false;
    ck_assert_msg(!getenv("CI"), "this test needs %s", what);
    printf("SKIPPED %s: it needs %s\n", tcase_name(), what);
    fflush(stdout);
    return true;
}

static void begin_test(void)
{
    test_path = xasprintf("%s/t%d", suite_path, getpid());
    ck_assert_int_eq(mkdir(test_path, 0755), 0);
}

/* This runs only after a success. */
static void end_test(void)
{
    servers_stop_all();
    write_file(scratch("passed"), "");
    while (kept_text_count > 0)
        free(kept_texts[--kept_text_count]);
    json_array_clear(kept_values);
}

TCase *add_case(Suite *suite, const char *name)
{
    TCase *test_case = tcase_create(name);

    tcase_set_timeout(test_case, TEST_TIMEOUT_SECONDS);
    tcase_add_checked_fixture(test_case, begin_test, end_test);
    suite_add_tcase(suite, test_case);
    return test_case;
}

static void show_logs(void)
{
    glob_t logs = {0};

    glob(textf("%s/t*/*.log", suite_path), 0, NULL, &logs);
    for (size_t i = 0; i < logs.gl_pathc; i++) {
        const char *path = logs.gl_pathv[i];
        const char *log = read_file(path);

        if (!file_exists(textf("%.*s/passed", (int)(strrchr(path, '/') - path), path)))
            printf("--- %s\n%s\n", path, log + utf8_tail_start(log, strlen(log), SHOWN_LOG_BYTES));
    }
    globfree(&logs);
}

/* The janitor cleans up when the pipe closes, however the tests end. Returns the pipe. */
static int start_janitor(pid_t *janitor)
{
    int ends[2];
    char byte = 0;
    struct error err = {0};

    if (pipe2(ends, O_CLOEXEC) != 0 || (*janitor = fork()) < 0)
        abort();
    if (*janitor > 0) {
        close(ends[0]);
        return ends[1];
    }
    setsid();
    close(ends[1]);
    while (read(ends[0], &byte, 1) != 0)
        continue;
    postgres_remove_all();
    _exit(getenv("TURNOUT_TEST_KEEP") || directory_remove(suite_path, &err) ? 0 : 1);
}

int main(int argc, char **argv)
{
    pid_t janitor = 0;

    (void)argc;
    json_setup();
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    if (sodium_init() < 0 || !mkdtemp(suite_path) || chmod(suite_path, 0755) != 0)
        return EXIT_FAILURE;
    int leash = start_janitor(&janitor);

    Suite *suite = suite_create(strrchr(argv[0], '/') ? strrchr(argv[0], '/') + 1 : argv[0]);
    add_tests(suite);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    if (!passed)
        show_logs();
    srunner_free(runner);
    close(leash);
    waitpid(janitor, NULL, 0);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

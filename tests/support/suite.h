/* What every test program shares. A program defines `add_tests`; main is here. Each test runs in a
 * process of its own, with a scratch folder that is removed afterwards. */
#pragma once

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/base/json.h"
#include "engine/base/text.h"

#include <check.h>

/* One TCase for each call of `add_case`; CK_RUN_CASE=NAME runs just that one. */
void add_tests(Suite *suite);
TCase *add_case(Suite *suite, const char *name);

/* A path below the test's scratch folder, which other users can traverse. */
const char *scratch(const char *format, ...) PRINTF(1, 2);
/* The folder that all of this program's tests share. */
const char *suite_folder(void);
/* These keep a value until the test ends, so that tests need not free anything. */
const char *textf(const char *format, ...) PRINTF(1, 2);
char *keep_text(char *text);
json_t *keep_json(json_t *value);

void write_file(const char *path, const char *text);
/* "" if the file does not exist. */
const char *read_file(const char *path);
bool file_exists(const char *path);
size_t count_lines(const char *path);

/* The member at a path such as "turn.result.exitCode" or "items.0.id", or NULL. */
json_t *at(const json_t *value, const char *path);
/* That member as text: a string as it is, anything else as compact JSON, and "(absent)" if there is none. */
const char *text_at(const json_t *value, const char *path);
/* Parses JSON in which ' stands for ". */
json_t *quoted_json(const char *format, ...) PRINTF(1, 2);

#define assert_at(value, path, expected)                                                                               \
    do {                                                                                                               \
        const json_t *whole_ = (value);                                                                                \
        const char *wanted_ = (expected);                                                                              \
        ck_assert_msg(text_equal(text_at(whole_, (path)), wanted_), "%s is %.300s, not %.300s, in %.2000s", (path),    \
                      text_at(whole_, (path)), wanted_, text_at(whole_, ""));                                          \
    } while (0)

#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        const char *whole_ = (text);                                                                                   \
        ck_assert_msg(strstr(whole_, (part)), "'%s' is not in: %.3000s", (part), whole_);                              \
    } while (0)

/* Patience only bounds a failure, so it is generous. */
#define PATIENCE_MS (40 * SECOND_MS)
bool pause_before(int64_t deadline_ms);
#define WAIT_UNTIL(condition)                                                                                          \
    for (int64_t deadline_ms_ = clock_elapsed_ms() + PATIENCE_MS; !(condition);)                                       \
    ck_assert_msg(pause_before(deadline_ms_), "gave up waiting until %s", #condition)

/* For a test that needs a missing tool: says so and returns true, or fails when CI is set. */
bool skip_unless(bool available, const char *what);

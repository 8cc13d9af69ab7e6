/* Replays each target's corpus in the ordinary build, so that a finding stays mended. */
#include "engine/base/log.h"
#include "tests/fuzz/targets.h"
#include "tests/support/suite.h"

#include <glob.h>

START_TEST(the_corpus_passes)
{
    struct error err = {0};
    glob_t paths;

    log_set_level(LOG_LEVEL_ERROR);
    fuzz_folder = scratch("fuzz");
    ck_assert(directory_create(fuzz_folder, 0700, &err));
    ck_assert_int_eq(glob(textf(SOURCE_ROOT "/tests/fuzz/corpus/%s/*", fuzz_targets[_i].name), 0, NULL, &paths), 0);
    for (char **path = paths.gl_pathv; *path; path++) {
        AUTO_BUFFER input = {0};

        ck_assert_msg(file_read(*path, MIB, &input, &err), "%s", err.message);
        fuzz_targets[_i].run(buffer_text(&input), input.length);
    }
    globfree(&paths);
}
END_TEST

void add_tests(Suite *suite)
{
    int count = 0;

    while (fuzz_targets[count].name)
        count++;
    tcase_add_loop_test(add_case(suite, "corpus"), the_corpus_passes, 0, count);
}

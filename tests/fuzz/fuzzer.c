/* One program for all targets, since each link costs seconds. tools/fuzz sets its two variables. */
#include "engine/base/log.h"
#include "tests/fuzz/targets.h"

#include <sodium.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static const struct fuzz_target *target = fuzz_targets;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    json_setup();
    log_set_level(LOG_LEVEL_ERROR);
    fuzz_folder = getenv("FUZZ_FOLDER");
    while (target->name && !text_equal(target->name, getenv("FUZZ_TARGET")))
        target++;
    EXPECT(target->name && fuzz_folder && sodium_init() >= 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    target->run((const char *)bytes, length);
    return 0;
}

/* A runbook file. What the parser accepts must compile, survive being stored, and not depend on line ends. */
#include "processes/runbook/revision.h"
#include "tests/fuzz/targets.h"

#define FILE_NAME "book.yaml"

static void check_compiles(json_t *spec)
{
    AUTO_JSON *pins = json_object();
    AUTO_FREE char *stored = json_to_text(spec);
    AUTO_JSON *loaded = json_loads(stored, 0, NULL);
    struct table known = {0};
    struct error err = {0};
    struct revision *revision = revision_compile(spec, pins, &known, &err);

    EXPECT(loaded);
    /* Its children are not here. */
    EXPECT(revision || err.code == ERROR_DAMAGED);
    if (!revision)
        return;
    AUTO_JSON *fields = form_describe(revision->definition.form);
    EXPECT(form_check(revision->definition.form, &err) &&
           json_array_size(fields) == json_array_size(json_get(spec, "inputs")));
    revision_free(revision);
}

static void check_line_ends(const json_t *spec, const char *bytes, size_t length)
{
    AUTO(spec_file_clear) struct spec_file file = {0};
    AUTO_BUFFER windows = {0};
    struct error err = {0};

    if (memchr(bytes, '\r', length) || !utf8_is_clean(bytes, length))
        return;
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n')
            buffer_add_char(&windows, '\r');
        buffer_add_char(&windows, bytes[i]);
    }
    EXPECT(spec_parse(FILE_NAME, windows.data, windows.length, &file, &err) && json_equal(file.spec, spec));
}

void fuzz_runbook(const char *bytes, size_t length)
{
    AUTO(spec_file_clear) struct spec_file file = {0};
    struct error err = {0};

    if (!spec_parse(FILE_NAME, bytes, length, &file, &err)) {
        EXPECT(!file.spec);
        expect_located(&err, FILE_NAME, length);
        return;
    }
    check_compiles(file.spec);
    check_line_ends(file.spec, bytes, length);
}

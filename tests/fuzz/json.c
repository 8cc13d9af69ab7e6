/* A request's body: reading and writing JSON, and checking it against a form. */
#include "engine/graph/form.h"
#include "tests/fuzz/targets.h"

static const struct field form[] = {
    {.name = "name", .pattern = "[a-z]+", .max_bytes = 8},
    {.name = "command", .type = FIELD_TEXT, .required = true},
    {.name = "content", .type = FIELD_TEXT, .verbatim = true},
    {.name = "seconds", .type = FIELD_NUMBER, .min = 0.1, .max = 86400},
    {.name = "count", .type = FIELD_NUMBER, .whole = true, .default_text = "3"},
    {.name = "force", .type = FIELD_BOOLEAN},
    {.name = "mode", .type = FIELD_CHOICE, .choices = STRINGS("1", "fast")},
    {0},
};

/* Our writer against jansson's. */
static void check_writing(const json_t *value)
{
    AUTO_FREE char *ours = json_to_text(value);
    AUTO_FREE char *theirs = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    AUTO_JSON *from_ours = json_loads(ours, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    AUTO_JSON *from_theirs = json_loads(theirs, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

    EXPECT(from_theirs ? json_equal(from_ours, from_theirs) : !from_ours);
}

static void check_values(const json_t *given, const json_t *values)
{
    const json_t *command = json_get(values, "command");
    const char *name = json_get_text(values, "name");
    double seconds = json_get_number(values, "seconds");

    EXPECT(command && utf8_is_clean(json_string_value(command), json_string_length(command)));
    EXPECT(!text_is_blank(json_string_value(command)));
    EXPECT(!name || (strlen(name) <= 8 && name[0] && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz")]));
    EXPECT(!json_get(values, "seconds") || (seconds >= 0.1 && seconds <= 86400));
    EXPECT(json_is_integer(json_get(values, "count")));
    EXPECT(!json_get(values, "force") || json_is_boolean(json_get(values, "force")));
    EXPECT(!json_get(values, "mode") || text_index(STRINGS("1", "fast"), json_get_text(values, "mode")) >= 0);
    EXPECT(!json_get_text(given, "content") || json_equal(json_get(given, "content"), json_get(values, "content")));
}

void fuzz_json(const char *bytes, size_t length)
{
    struct error err = {0};
    AUTO_JSON *as_text = json_text_n(bytes, length);
    AUTO_JSON *given = json_read(bytes, length, &err);

    check_writing(as_text);
    if (!given) {
        EXPECT(err.code == ERROR_INVALID_REQUEST);
        return;
    }
    check_writing(given);

    AUTO_JSON *values = form_read(form, given, &err);
    if (values)
        check_values(given, values);
    else
        EXPECT(err.code == ERROR_INVALID_INPUT && err.field_count >= 1 && err.field_count <= ERROR_FIELDS_MAX);
}

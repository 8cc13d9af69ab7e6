/* What is checked when a definition, a form or an extension is loaded. */
#include "engine/extension.h"
#include "tests/engine/bakery.h"

static void nothing(struct step *step)
{
    (void)step;
}

#define TURNS(...) ((const struct turn_def[]){__VA_ARGS__, {0}})
#define HOP(from, ...)                                                                                                 \
    {                                                                                                                  \
        .name = (from), .enter = nothing, .edges = EDGES({"on", TO(__VA_ARGS__)})                                      \
    }

static const struct {
    const struct turn_def *turns;
    const char *message;
} bad_graphs[] = {
    {TURNS(HOP("a", "b", COMPLETED)), "a leads to the unknown turn 'b' on 'on'"},
    {TURNS(HOP("a", COMPLETED), HOP("b", "a")), "b cannot be reached from the start"},
    {TURNS(HOP("a", "b"), HOP("b", "a")), "a has no path to 'completed'"},
    {TURNS(HOP("a", COMPLETED), HOP("a", COMPLETED)), "a is defined twice"},
    {TURNS({.name = "a", .kind = TURN_HUMAN, .edges = EDGES({"on", TO(COMPLETED)})}), "needs an action"},
    {TURNS({.name = "a", .edges = EDGES({"on", TO(COMPLETED)})}), "nothing decides its outcome"},
};

START_TEST(a_bad_graph_is_refused_at_load)
{
    struct definition definition = bakery_definition;
    struct error err = {0};

    definition.turns = bad_graphs[_i].turns;
    definition.dismiss_to = NULL;
    ck_assert(!definition_check(&definition, &err));
    assert_contains(err.message, bad_graphs[_i].message);
}

static const struct field form[] = {
    {.name = "command", .type = FIELD_TEXT, .required = true, .max_bytes = 8},
    {.name = "seconds", .type = FIELD_NUMBER, .min = 0.1, .max = 10, .default_text = "2"},
    {.name = "quick", .type = FIELD_BOOLEAN},
    {.name = "mode", .type = FIELD_CHOICE, .choices = STRINGS("a", "1")},
    {.name = "tag", .pattern = "v[0-9]+|latest"},
    {.name = "content", .type = FIELD_TEXT, .verbatim = true},
    {0},
};

static const char *const form_cases[][2] = {
    {"{'command': 'a\\r\\nb', 'seconds': ' ', 'tag': null}", "{\"command\":\"a\\nb\",\"seconds\":2}"},
    {"{'command': 'a', 'seconds': '0.5', 'quick': 'yes', 'mode': 1, 'content': '\\r\\n'}",
     "{\"command\":\"a\",\"seconds\":0.5,\"quick\":true,\"mode\":\"1\",\"content\":\"\\r\\n\"}"},
    {"{}", "command is required"},
    {"{'command': ' \\n'}", "command may not be empty"},
    {"{'command': '123456789'}", "command is 9 bytes long; the limit is 8"},
    {"{'command': 'a\\u0000b'}", "command may not contain a NUL character"},
    {"{'command': 1, 'seconds': 0}", "command must be a string; seconds must be from 0.1 to 10"},
    {"{'command': 'a', 'seconds': '0x1', 'quick': 2}", "seconds must be a number; quick must be true or false"},
    {"{'command': 'a', 'mode': 'b'}", "mode must be one of: a, 1"},
    {"{'command': 'a', 'tag': 'v1\\nrm'}", "tag must match v[0-9]+|latest"},
    {"{'command': 'a', 'second': 1}", "second is not a known field; did you mean seconds?"},
};

START_TEST(one_validator_serves_every_form)
{
    struct error err = {0};
    json_t *values = keep_json(form_read(form, quoted_json("%s", form_cases[_i][0]), &err));

    ck_assert_str_eq(values ? text_at(values, "") : err.message, form_cases[_i][1]);
}

static struct buffer journal;

static void *configure(struct extension *extension, const struct config_node *section, struct error *err)
{
    bool fails = false;

    (void)extension;
    return config_boolean(config_get(section, "fails"), &fails, err) ? xstrdup(fails ? "fails" : "works") : NULL;
}

static void start(struct extension *extension)
{
    struct error err = {.code = ERROR_SYSTEM};

    buffer_printf(&journal, "+%s", extension->def->name);
    extension_done(extension, text_equal(extension->state, "fails") ? &err : NULL);
}

static void stop(struct extension *extension)
{
    buffer_printf(&journal, "-%s", extension->def->name);
    extension_done(extension, NULL);
}

static void note_ending(void *arg, const struct error *failure)
{
    (void)arg;
    buffer_add_text(&journal, failure ? "!" : ".");
}

#define EXTENSION(its_name)                                                                                            \
    &(const struct extension_def)                                                                                      \
    {                                                                                                                  \
        (its_name), .configure = configure, .start = start, .stop = stop, .free = free                                 \
    }
static const struct extension_def *const available[] = {EXTENSION("a"), EXTENSION("b"), EXTENSION("c"), EXTENSION("d"),
                                                        NULL};

static struct registry *load(const char *config, struct error *err)
{
    write_file(scratch("turnout.yaml"), config);
    return registry_load(available, &(struct settings){.config_path = scratch("turnout.yaml"), .node = "n"}, err);
}

START_TEST(extensions_start_in_order_and_a_failed_start_unwinds)
{
    struct error err = {0};
    struct registry *registry =
        load(textf("extension_loading: {sources: [d, ./extensions/a/, b]}\nextensions: {d: {fails: %d}}", _i), &err);

    ck_assert_msg(registry, "%s", err.message);
    registry_start(registry, NULL, note_ending, NULL);
    registry_stop(registry, note_ending, NULL);
    ck_assert_str_eq(journal.data, _i ? "+a+b+d!-b-a." : "+a+b+d.-d-b-a.");
    registry_free(registry);
}

START_TEST(a_reload_takes_new_actors_unless_the_file_is_bad)
{
    struct error err = {0};
    struct registry *registry = load("actors: {one: {}}", &err);
    const struct access *access = registry_settings(registry)->access;

    write_file(scratch("turnout.yaml"), "actors:\n  two: {acts_for: [tow]}");
    ck_assert(!registry_reload(registry, &err));
    assert_contains(err.message, "turnout.yaml:2: unknown actor 'tow'; did you mean 'two'?");
    ck_assert(access_find(access, "one"));
    write_file(scratch("turnout.yaml"), "actors: {two: {}}");
    ck_assert(registry_reload(registry, &err));
    ck_assert(access_find(access, "two") && !access_find(access, "one"));
    registry_free(registry);
}

void add_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "plugins");

    tcase_add_loop_test(tests, a_bad_graph_is_refused_at_load, 0, COUNT_OF(bad_graphs));
    tcase_add_loop_test(tests, one_validator_serves_every_form, 0, COUNT_OF(form_cases));
    tcase_add_loop_test(tests, extensions_start_in_order_and_a_failed_start_unwinds, 0, 2);
    tcase_add_test(tests, a_reload_takes_new_actors_unless_the_file_is_bad);
}

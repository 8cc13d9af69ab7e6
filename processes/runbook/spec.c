#include "processes/runbook/spec.h"

#include "engine/base/clock.h"
#include "engine/graph/definition.h"
#include "processes/runbook/inputs.h"
#include "processes/workspace/options.h"

#define COMMAND_MAX_BYTES (64 * KIB)
#define PROSE_MAX_BYTES (2 * KIB)
#define WAIT_MAX_MS (366 * DAY_MS)

const char *const spec_kind_names[] = {"run", "approve", "ask", "wait", "runbook", NULL};

static const char *const runbook_keys[] = {"id",        "title",   "description", "workspace", "preapproved",
                                           "exclusive", "timeout", "env",         "shell",     "max_steps",
                                           "inputs",    "start",   "turns",       NULL};
static const char *const turn_keys[] = {"run", "approve", "ask",       "wait", "runbook", "next",    "timeout",
                                        "env", "shell",   "max_steps", "with", "as",      "pattern", NULL};
static const char *const reserved_names[] = {COMPLETED,    OPEN_NAME,   APPROVAL_NAME, HOLD_NAME,
                                             BLOCKED_NAME, HALTED_NAME, NULL};

static const struct {
    const char *const *keys;
    const char *const *outcomes;
} kinds[] = {
    [KIND_RUN] = {STRINGS("run", "next", "timeout", "env", "shell"),
                  STRINGS("success", "failure", "timeout", "cancelled", "runner_error", "unknown")},
    [KIND_APPROVE] = {STRINGS("approve", "next"), STRINGS("allow", "deny", "expired")},
    [KIND_ASK] = {STRINGS("ask", "next", "as", "pattern"), STRINGS("answered", "unavailable")},
    [KIND_WAIT] = {STRINGS("wait", "next"), STRINGS("elapsed")},
    [KIND_RUNBOOK] = {STRINGS("runbook", "next", "with", "timeout", "env", "shell", "max_steps"),
                      STRINGS("success", "failure")},
};

struct parser {
    const struct config_node *root;
    const struct config_node *turns;
    const char **targets; /* the turns' names, then COMPLETED */
    json_t *spec;
    struct error *err;
};

enum spec_kind spec_turn_kind(const json_t *turn)
{
    return (enum spec_kind)text_index(spec_kind_names, json_get_text(turn, "kind"));
}

bool spec_turn_runs_commands(const json_t *turn)
{
    return spec_turn_kind(turn) == KIND_RUN || spec_turn_kind(turn) == KIND_RUNBOOK;
}

json_t *spec_find(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_get_text(json_array_get(list, i), "name"), name))
            return json_array_get(list, i);
    return NULL;
}

static void add_reached(const json_t *spec, const char *name, json_t *reached)
{
    json_t *turn = spec_find(reached, name) ? NULL : spec_find(json_get(spec, "turns"), name);

    if (!turn)
        return;
    json_push(reached, json_incref(turn));
    for (const char *const *outcome = kinds[spec_turn_kind(turn)].outcomes; *outcome; outcome++)
        add_reached(spec, json_get_text(json_get(turn, "next"), *outcome), reached);
}

json_t *spec_turns_from(const json_t *spec, const char *first)
{
    json_t *reached = json_array();

    add_reached(spec, first, reached);
    return reached;
}

/* Without the line ends that a block scalar leaves. An absent node sets nothing. */
static bool read_text(const struct config_node *node, size_t max_bytes, json_t *object, const char *member,
                      struct error *err)
{
    const char *text = NULL;

    if (!config_text(node, &text, err))
        return false;
    if (!node)
        return true;
    if (!text || text_is_blank(text))
        return config_fail(node, err, "%s may not be empty", node->key);

    size_t length = strlen(text);
    while (text[length - 1] == '\n')
        length--;
    if (length > max_bytes)
        return config_fail(node, err, "%s is %zu bytes long; the limit is %zu", node->key, length, max_bytes);
    json_put(object, member, json_text_n(text, length));
    return true;
}

static bool read_name(const struct config_node *node, json_t *object, const char *member, struct error *err)
{
    return read_text(node, NAME_SIZE - 1, object, member, err) &&
           (text_is_name(json_get_text(object, member)) ||
            config_fail(node, err, "%s must be a name of letters, digits, '_', '.' and '-'", node->key));
}

/* Only what is given, so that a new kind of option leaves old revisions as they are. */
static bool read_options(const struct config_node *map, json_t *object, struct error *err)
{
    const struct config_node *env = config_get(map, "env");
    AUTO_RUN_OPTIONS options = {0};

    if (!run_options_read(map, &options, err))
        return false;
    for (size_t i = 0; i < config_count(env); i++)
        if (text_starts_with(env->items[i]->key, INPUT_PREFIX))
            return config_fail(env->items[i], err, "variables that start with " INPUT_PREFIX " are kept for inputs");

    AUTO_JSON *all = run_options_to_json(&options);
    json_t *given = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (all, name, value)
        if (json_integer_value(value) || json_object_size(value) || json_array_size(value))
            json_put(given, name, json_incref(value));
    json_put(object, "options", given);
    return true;
}

static bool require(const struct config_node *map, const char *key, struct error *err)
{
    return config_find(map, key) || config_fail(map, err, "the key '%s' is missing", key);
}

static bool read_kind(const struct config_node *node, enum spec_kind *kind, struct error *err)
{
    const struct config_node *found = NULL;

    for (int i = 0; spec_kind_names[i]; i++) {
        const struct config_node *entry = config_find(node, spec_kind_names[i]);

        if (entry && found)
            return config_fail(entry, err, "the turn '%s' has both %s and %s; make two turns of it", node->key,
                               found->key, entry->key);
        if (entry) {
            found = entry;
            *kind = (enum spec_kind)i;
        }
    }
    if (!found)
        return config_fail(node, err, "the turn '%s' needs one of: run, approve, ask, wait, runbook", node->key);
    for (size_t i = 0; i < node->count; i++)
        if (text_index(kinds[*kind].keys, node->items[i]->key) < 0)
            return config_fail(node->items[i], err, "%s has no effect on the %s turn '%s'", node->items[i]->key,
                               found->key, node->key);
    return true;
}

static bool read_next(const struct parser *parser, const struct config_node *node, enum spec_kind kind, json_t *turn)
{
    json_t *next = json_object();

    json_put(turn, "next", next);
    if (!config_map(node, NULL, parser->err))
        return false;
    for (size_t i = 0; i < config_count(node); i++) {
        const struct config_node *edge = node->items[i];

        if (text_index(kinds[kind].outcomes, edge->key) < 0)
            return config_fail_unknown(edge, "outcome", edge->key, kinds[kind].outcomes, parser->err);
        if (!read_text(edge, PROSE_MAX_BYTES, next, edge->key, parser->err))
            return false;
        if (text_index(parser->targets, json_get_text(next, edge->key)) < 0)
            return config_fail_unknown(edge, "target", json_get_text(next, edge->key), parser->targets, parser->err);
    }
    return true;
}

static bool read_question(const struct parser *parser, const struct config_node *node, json_t *turn)
{
    const struct config_node *as = config_find(node, "as");

    json_put(turn, "as", json_text(node->key));
    return read_text(config_find(node, "ask"), PROSE_MAX_BYTES, turn, "text", parser->err) &&
           read_text(as, NAME_SIZE - 1, turn, "as", parser->err) &&
           inputs_check_name(as ? as : node, json_get_text(turn, "as"), json_get(parser->spec, "inputs"),
                             parser->err) &&
           inputs_read_pattern(config_get(node, "pattern"), turn, parser->err);
}

static bool read_wait(const struct config_node *node, json_t *turn, struct error *err)
{
    int64_t wait_ms = 0;

    if (!read_text(node, NAME_SIZE - 1, turn, "text", err) || !config_duration(node, 0, WAIT_MAX_MS, &wait_ms, err))
        return false;
    json_put(turn, "waitMs", json_integer(wait_ms));
    return true;
}

static bool read_body(const struct parser *parser, const struct config_node *node, enum spec_kind kind, json_t *turn)
{
    const struct config_node *body = config_find(node, spec_kind_names[kind]);

    switch (kind) {
    case KIND_RUN:
        return read_text(body, COMMAND_MAX_BYTES, turn, "text", parser->err);
    case KIND_APPROVE:
        return read_text(body, PROSE_MAX_BYTES, turn, "text", parser->err);
    case KIND_ASK:
        return read_question(parser, node, turn);
    case KIND_WAIT:
        return read_wait(body, turn, parser->err);
    default:
        return read_name(body, turn, "text", parser->err);
    }
}

static bool read_turn(const struct parser *parser, const struct config_node *node, json_t *turn)
{
    enum spec_kind kind = KIND_RUN;

    if (!text_is_name(node->key))
        return config_fail(node, parser->err, "a turn's name is 1 to 64 letters, digits, '_', '.' and '-'");
    if (text_index(reserved_names, node->key) >= 0)
        return config_fail(node, parser->err, "the name '%s' is reserved; call the turn something else", node->key);
    if (!config_map(node, turn_keys, parser->err) || !read_kind(node, &kind, parser->err))
        return false;
    json_put(turn, "name", json_text(node->key));
    json_put(turn, "kind", json_text(spec_kind_names[kind]));
    return read_body(parser, node, kind, turn) && read_options(node, turn, parser->err) &&
           read_next(parser, config_get(node, "next"), kind, turn);
}

/* The names of the inputs and the answers. The caller frees the array. */
static const char **value_names(const json_t *spec)
{
    const json_t *inputs = json_get(spec, "inputs");
    const json_t *turns = json_get(spec, "turns");
    const char **names = xcalloc(json_array_size(inputs) + json_array_size(turns) + 1, sizeof(char *));
    size_t count = 0;

    for (; count < json_array_size(inputs); count++)
        names[count] = json_get_text(json_array_get(inputs, count), "name");
    for (size_t i = 0; i < json_array_size(turns); i++)
        if (json_get_text(json_array_get(turns, i), "as"))
            names[count++] = json_get_text(json_array_get(turns, i), "as");
    return names;
}

static bool mentions_value(const char *text, const char *const *names)
{
    for (const char *dollar = strchr(text, '$'); dollar; dollar = strchr(dollar + 1, '$'))
        for (const char *const *name = names; *name; name++)
            if (text_starts_with(dollar + 1 + (dollar[1] == '{'), *name))
                return true;
    return false;
}

/* "$name" passes a value on whole, and "$$" at the start is a plain '$'. */
static bool read_argument(const struct config_node *node, const char *const *names, json_t *with, struct error *err)
{
    const char *text = "";

    if (!config_text(node, &text, err))
        return false;
    bool escaped = text_starts_with(text, "$$");
    if (text[0] == '$' && text_index(names, text + 1) >= 0)
        json_put(with, node->key, json_pack("{ss}", "from", text + 1));
    else if (!escaped && mentions_value(text, names))
        return config_fail(node, err, "a value is passed whole, as $name; it is never pasted into text");
    else if (!escaped && text[0] == '$')
        return config_fail_unknown(node, "input or answer", text + 1, names, err);
    else
        json_put(with, node->key, json_pack("{so}", "value", json_text(text + escaped)));
    return true;
}

static bool read_arguments(const struct parser *parser)
{
    AUTO_FREE const char **names = value_names(parser->spec);

    for (size_t i = 0; i < parser->turns->count; i++) {
        const struct config_node *node = config_get(parser->turns->items[i], "with");
        AUTO_JSON *with = json_object();

        if (!config_map(node, NULL, parser->err))
            return false;
        for (size_t j = 0; j < config_count(node); j++)
            if (!read_argument(node->items[j], names, with, parser->err))
                return false;
        if (json_object_size(with))
            json_put(json_array_get(json_get(parser->spec, "turns"), i), "with", json_incref(with));
    }
    return true;
}

/* The compiled graph cannot show this, since an approved retry may lead to any command. */
static bool check_paths(const struct parser *parser)
{
    const char *start = json_get_text(parser->spec, "start");
    AUTO_JSON *reached = spec_turns_from(parser->spec, start);
    bool can_end = false;

    for (size_t i = 0; i < parser->turns->count; i++) {
        const struct config_node *node = parser->turns->items[i];
        const json_t *turn = spec_find(reached, node->key);
        const char *outcome = NULL;
        const json_t *target = NULL;

        if (!turn)
            return config_fail(node, parser->err, "the turn '%s' is unreachable: no path from '%s' leads to it",
                               node->key, start);
        json_object_foreach (json_get(turn, "next"), outcome, target)
            can_end = can_end || text_equal(json_string_value(target), COMPLETED);
    }
    return can_end ||
           config_fail(parser->turns, parser->err, "the graph has no way to end: no `next` leads to '" COMPLETED "'");
}

static bool read_start(const struct parser *parser)
{
    const struct config_node *node = config_find(parser->root, "start");

    json_put(parser->spec, "start", json_text(parser->targets[0]));
    if (!read_text(node, PROSE_MAX_BYTES, parser->spec, "start", parser->err))
        return false;
    const char *start = json_get_text(parser->spec, "start");
    if (text_equal(start, COMPLETED))
        return config_fail(node, parser->err, "start must name a turn");
    return config_find(parser->turns, start) || config_fail_unknown(node, "turn", start, parser->targets, parser->err);
}

static bool read_graph(struct parser *parser)
{
    const struct config_node *node = parser->turns = config_find(parser->root, "turns");
    json_t *turns = json_array();

    json_put(parser->spec, "turns", turns);
    if (!require(parser->root, "turns", parser->err) || !config_map(node, NULL, parser->err))
        return false;
    if (node->count == 0 || node->count > SPEC_TURNS_MAX)
        return config_fail(node, parser->err, "a runbook has from 1 to %d turns", SPEC_TURNS_MAX);

    parser->targets = xcalloc(node->count + 2, sizeof(char *));
    for (size_t i = 0; i < node->count; i++)
        parser->targets[i] = node->items[i]->key;
    parser->targets[node->count] = COMPLETED;
    for (size_t i = 0; i < node->count; i++) {
        json_push(turns, json_object());
        if (!read_turn(parser, node->items[i], json_array_get(turns, i)))
            return false;
    }
    return read_start(parser) && read_arguments(parser) && check_paths(parser);
}

static bool read_heading(const struct config_node *root, json_t *spec, struct error *err)
{
    if (root->kind != CONFIG_MAP)
        return config_fail(root, err, "a runbook is a map with the keys id, workspace and turns");
    if (!config_map(root, runbook_keys, err) || !require(root, "id", err) || !require(root, "workspace", err) ||
        !read_name(config_find(root, "id"), spec, "id", err))
        return false;
    json_put(spec, "title", json_incref(json_get(spec, "id")));
    return read_name(config_find(root, "workspace"), spec, "workspace", err) &&
           read_text(config_get(root, "title"), 200, spec, "title", err) &&
           read_text(config_get(root, "description"), PROSE_MAX_BYTES, spec, "description", err);
}

static bool read_runbook(struct parser *parser)
{
    const struct config_node *root = parser->root;
    AUTO_JSON *preapproved = json_array();
    bool exclusive = false;

    if (!read_heading(root, parser->spec, parser->err) ||
        !config_texts(config_get(root, "preapproved"), &preapproved, parser->err) ||
        !config_boolean(config_get(root, "exclusive"), &exclusive, parser->err) ||
        !read_options(root, parser->spec, parser->err))
        return false;
    json_put(parser->spec, "format", json_integer(SPEC_FORMAT));
    json_put(parser->spec, "preapproved", json_incref(preapproved));
    json_put(parser->spec, "exclusive", json_boolean(exclusive));
    json_put(parser->spec, "inputs", inputs_read(config_get(root, "inputs"), parser->err));
    return json_get(parser->spec, "inputs") && read_graph(parser);
}

static void note_landmarks(const struct config_node *root, struct spec_file *out)
{
    const struct config_node *turns = config_find(root, "turns");

    for (const char *const *key = STRINGS("id", "title", "workspace", "preapproved"); *key; key++) {
        const struct config_node *node = config_get(root, *key);

        if (node)
            json_put(out->lines, *key, json_integer(node->line));
        if (node && node->text && strlen(node->text) < TITLE_SIZE)
            json_put(out->heading, *key, json_text(node->text));
    }
    for (size_t i = 0; out->spec && i < turns->count; i++) {
        const struct config_node *child = config_find(turns->items[i], "runbook");
        AUTO_FREE char *key = xasprintf("turns.%s", turns->items[i]->key);

        if (child)
            json_put(out->lines, key, json_integer(child->line));
    }
}

bool spec_parse(const char *name, const char *bytes, size_t length, struct spec_file *out, struct error *err)
{
    struct document *document = document_parse(name, bytes, length, err);
    AUTO_JSON *spec = json_object();

    *out = (struct spec_file){.heading = json_object(), .lines = json_object()};
    if (!document)
        return false;

    struct parser parser = {.root = document_root(document), .spec = spec, .err = err};
    if (read_runbook(&parser))
        out->spec = json_incref(spec);
    note_landmarks(parser.root, out);
    free(parser.targets);
    document_free(document);
    return out->spec != NULL;
}

void spec_file_clear(struct spec_file *file)
{
    json_decref(file->spec);
    json_decref(file->heading);
    json_decref(file->lines);
    *file = (struct spec_file){0};
}

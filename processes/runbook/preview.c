#include "processes/runbook/preview.h"

#include "engine/base/display.h"
#include "engine/base/redact.h"
#include "processes/runbook/inputs.h"
#include "processes/runbook/rules.h"

/* Always one line, so that no value can pass for a command. */
static void add_comment(struct buffer *out, const char *format, ...) PRINTF(2, 3);
static void add_comment(struct buffer *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_add_text(out, "# ");
    display_add_line(out, text, strlen(text));
    buffer_add_char(out, '\n');
}

static void add_value(struct buffer *out, const char *name, const json_t *value)
{
    AUTO_FREE char *quoted = json_to_text(value);

    add_comment(out, "  %s = %s", name, quoted);
}

static void add_values(struct buffer *out, json_t *values)
{
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_foreach (values, name, value)
        add_value(out, name, value);
}

/* Unlike the configuration's, a long value is shown: an approver must see TARGET=production. */
static void add_env(struct buffer *out, json_t *env)
{
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_foreach (env, name, value) {
        AUTO_FREE char *setting = xasprintf("%s=%s", name, json_string_value(value));
        AUTO_FREE char *redacted = redact_text(setting);

        if (text_equal(setting, redacted))
            add_value(out, name, value);
        else
            add_comment(out, "  %s = " REDACTED, name);
    }
}

static void add_options(struct buffer *out, const json_t *options, int64_t timeout_ms)
{
    if (!timeout_ms)
        timeout_ms = json_get_integer(options, "timeoutMs");
    if (timeout_ms)
        add_comment(out, "  timeout %.10g s", (double)timeout_ms / 1000);
    if (json_get(options, "maxSteps"))
        add_value(out, "max_steps", json_get(options, "maxSteps"));
    if (json_get(options, "shell"))
        add_value(out, "shell", json_get(options, "shell"));
    add_env(out, json_get(options, "env"));
}

static void add_arguments(struct buffer *out, json_t *with)
{
    const char *name = NULL;
    const json_t *argument = NULL;

    json_object_foreach (with, name, argument) {
        if (json_get(argument, "from"))
            add_comment(out, "  %s = $%s", name, json_get_text(argument, "from"));
        else
            add_value(out, name, json_get(argument, "value"));
    }
}

static void add_turn(struct buffer *out, const struct revision *revision, const json_t *turn, int64_t timeout_ms)
{
    const struct revision *child = revision_child(revision, turn);
    bool runs = spec_turn_kind(turn) == KIND_RUN;
    AUTO_BUFFER edges = {0};
    const char *outcome = NULL;
    const json_t *target = NULL;

    json_object_foreach (json_get(turn, "next"), outcome, target)
        buffer_printf(&edges, "%s%s → %s", edges.length ? ", " : " (", outcome, json_string_value(target));
    buffer_add_char(out, '\n');
    add_comment(out, "%s: %s%s%s%s%s", json_get_text(turn, "name"), json_get_text(turn, "kind"), runs ? "" : " ",
                runs ? "" : json_get_text(turn, "text"), buffer_text(&edges), edges.length ? ")" : "");
    add_options(out, json_get(turn, "options"), timeout_ms);
    add_arguments(out, json_get(turn, "with"));
    if (child && !revision_shares_workspace(revision, child))
        add_comment(out, "  in another workspace, under that one's approval rules");
    if (runs)
        buffer_printf(out, "%s\n", json_get_text(turn, "text"));
}

static void add_heading(struct buffer *out, const struct revision *revision, const json_t *options)
{
    add_comment(out, "Runbook %s, revision %s", revision->definition.id, revision->name);
    add_options(out, options, 0);
}

static void add_children(struct buffer *out, const struct revision *child, struct table *shown)
{
    AUTO_FREE const struct revision **family = revision_family(child, false);
    const json_t *item = NULL;
    size_t index = 0;

    for (size_t i = 0; family[i]; i++) {
        if (table_get(shown, family[i]->name))
            continue;
        table_put(shown, family[i]->name, (void *)family[i]);
        buffer_add_char(out, '\n');
        add_heading(out, family[i], json_get(family[i]->spec, "options"));
        json_array_foreach (json_get(family[i]->spec, "inputs"), index, item)
            if (json_get(item, "default"))
                add_comment(out, "  %s defaults to %s", json_get_text(item, "name"), json_get_text(item, "default"));
        json_array_foreach (json_get(family[i]->spec, "turns"), index, item)
            add_turn(out, family[i], item, 0);
    }
}

/* The launch's explicit timeout beats a turn's, so the file alone cannot tell. */
static int64_t own_timeout_ms(const struct step *step, const json_t *turn)
{
    AUTO_RUN_OPTIONS options = {0};
    struct error unused = {0};
    bool differs = json_get(json_get(turn, "options"), "timeoutMs") != NULL;

    return differs && runbook_options(step, turn, &options, &unused) ? options.timeout_ms : 0;
}

char *preview_text(const struct step *step, const char *first)
{
    const struct revision *revision = revision_from(step->definition);
    AUTO_JSON *turns = spec_turns_from(revision->spec, first);
    AUTO_JSON *values = runbook_values(step->process);
    AUTO_JSON *variables = inputs_variables(values);
    AUTO_JSON *options = runbook_shown_options(step);
    struct buffer out = {0};
    struct table shown = {0};
    const json_t *turn = NULL;
    size_t index = 0;

    /* The request gives the timeout by itself. */
    json_object_del(options, "timeoutMs");
    json_object_del(options, "maxSteps");
    add_heading(&out, revision, options);
    add_values(&out, variables);
    json_array_foreach (turns, index, turn)
        add_turn(&out, revision, turn, own_timeout_ms(step, turn));
    json_array_foreach (turns, index, turn) {
        const struct revision *child = revision_child(revision, turn);

        if (child && revision_shares_workspace(revision, child))
            add_children(&out, child, &shown);
    }
    table_clear(&shown, NULL);
    buffer_set_length(&out, out.length - 1);
    return buffer_release(&out);
}

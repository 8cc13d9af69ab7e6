#include "processes/runbook/inputs.h"

#include "engine/base/text.h"

#include <ctype.h>
#include <strings.h>

enum { INPUTS_MAX = 64, PATTERN_MAX_BYTES = 512 };
#define NUMBER_MAX 1e15

static const char *const input_keys[] = {"type",    "label", "help", "required", "default", "choices",
                                         "pattern", "min",   "max",  "whole",    NULL};

bool inputs_check_name(const struct config_node *node, const char *name, const json_t *inputs, struct error *err)
{
    if (!text_is_name(name) || strpbrk(name, ".-"))
        return config_fail(node, err, "'%s' cannot be part of a variable's name; use letters, digits and '_'", name);
    if (text_index(STRINGS("timeoutSeconds", "maxSteps"), name) >= 0)
        return config_fail(node, err, "'%s' is an option of every launch; choose another name", name);
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const char *other = json_get_text(json_array_get(inputs, i), "name");

        if (strcasecmp(other, name) == 0)
            return config_fail(node, err, "'%s' would set the same variable as the input '%s'", name, other);
    }
    return true;
}

/* POSIX reads \d as the letter d, which nobody who writes it means. */
static bool has_digit_escape(const char *pattern)
{
    for (const char *slash = strchr(pattern, '\\'); slash && slash[1]; slash = strchr(slash + 2, '\\'))
        if (slash[1] == 'd' || slash[1] == 'D')
            return true;
    return false;
}

/* The C library compiles a repetition by copying, so nested ones take exponential time and memory.
 * This is an upper bound on the copies of any one atom. */
static double count_copies(const char *pattern)
{
    double nested = 1;
    double widest = 1;

    for (const char *next = pattern; *next; next++) {
        char *end = NULL;
        double count = *next == '{' ? (double)strtol(next + 1, &end, 10) : *next == '+' ? 2 : 0;
        double most = end && *end == ',' ? (double)strtol(end + 1, NULL, 10) : 0;

        count = most > count ? most : count;
        if (count > 1 && next > pattern && strchr(")}+*?", next[-1]))
            nested *= count;
        else if (count > widest)
            widest = count;
    }
    return nested * widest;
}

bool inputs_read_pattern(const struct config_node *node, json_t *object, struct error *err)
{
    const char *pattern = NULL;
    struct error cause = {0};

    if (!config_text(node, &pattern, err))
        return false;
    if (!pattern)
        return true;
    if (strlen(pattern) > PATTERN_MAX_BYTES || count_copies(pattern) > 20000)
        return config_fail(node, err, "the pattern is too long, or repeats too much");
    if (has_digit_escape(pattern))
        return config_fail(node, err, "a pattern is a POSIX extended expression: write [0-9] for \\d");
    if (!form_check(FORM({.name = "this", .pattern = pattern}), &cause))
        return config_fail(node, err, "the pattern is not a POSIX extended expression");
    json_put(object, "pattern", json_text(pattern));
    return true;
}

static bool read_texts(const struct config_node *node, json_t *input, struct error *err)
{
    for (const char *const *key = STRINGS("label", "help", "default"); *key; key++) {
        const char *text = NULL;

        if (!config_text(config_get(node, *key), &text, err))
            return false;
        if (text && !text_is_blank(text))
            json_put(input, *key, json_text(text));
    }
    return true;
}

static bool read_flag(const struct config_node *node, const char *key, json_t *input, struct error *err)
{
    bool value = false;

    if (!config_boolean(config_get(node, key), &value, err))
        return false;
    if (value)
        json_put(input, key, json_true());
    return true;
}

static bool read_bound(const struct config_node *node, double *out, struct error *err)
{
    return !node || (node->text && text_to_number(node->text, out)) ||
           config_fail(node, err, "%s must be a number", node->key);
}

static bool read_range(const struct config_node *node, json_t *input, struct error *err)
{
    const struct config_node *lowest = config_get(node, "min");
    const struct config_node *highest = config_get(node, "max");
    double min = -NUMBER_MAX;
    double max = NUMBER_MAX;

    if (!lowest && !highest)
        return true;
    if (!read_bound(lowest, &min, err) || !read_bound(highest, &max, err))
        return false;
    if (min >= max)
        return config_fail(highest ? highest : lowest, err, "max must be above min");
    json_put(input, "min", json_plain_number(min));
    json_put(input, "max", json_plain_number(max));
    return true;
}

static bool read_choices(const struct config_node *node, json_t *input, struct error *err)
{
    AUTO_JSON *choices = NULL;

    if (!config_texts(node, &choices, err))
        return false;
    if (choices)
        json_put(input, "choices", json_incref(choices));
    return true;
}

/* A rule that the type would ignore must not look as if it held. */
static bool refuse_idle_keys(const struct config_node *node, int type, struct error *err)
{
    const struct {
        const char *key;
        bool applies;
    } rules[] = {{"choices", type == FIELD_CHOICE},
                 {"pattern", type == FIELD_STRING || type == FIELD_TEXT},
                 {"min", type == FIELD_NUMBER},
                 {"max", type == FIELD_NUMBER},
                 {"whole", type == FIELD_NUMBER}};

    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (!rules[i].applies && config_get(node, rules[i].key))
            return config_fail(config_get(node, rules[i].key), err, "%s does not apply to an input of type %s",
                               rules[i].key, field_type_names[type]);
    return true;
}

static bool check_as_field(const struct config_node *node, const json_t *input, struct error *err)
{
    struct field form[] = {input_field(input), {0}};
    struct error cause = {0};
    bool valid = form_check(form, &cause);
    bool blames_default = form[0].default_text && (form[0].type != FIELD_CHOICE || config_get(node, "choices"));

    free((void *)form[0].choices);
    return valid || config_fail(blames_default ? config_get(node, "default") : node, err, "%sthe input %s",
                                blames_default ? "the default of " : "", cause.message);
}

static bool read_input(const struct config_node *node, json_t *input, struct error *err)
{
    int type = config_get(node, "choices") ? FIELD_CHOICE : FIELD_STRING;

    if (!config_map(node, input_keys, err) || !config_choice(config_get(node, "type"), field_type_names, &type, err))
        return false;
    json_put(input, "name", json_text(node->key));
    json_put(input, "type", json_text(field_type_names[type]));
    return refuse_idle_keys(node, type, err) && read_texts(node, input, err) &&
           read_flag(node, "required", input, err) && read_flag(node, "whole", input, err) &&
           read_range(node, input, err) && read_choices(config_get(node, "choices"), input, err) &&
           inputs_read_pattern(config_get(node, "pattern"), input, err) && check_as_field(node, input, err);
}

json_t *inputs_read(const struct config_node *section, struct error *err)
{
    AUTO_JSON *inputs = json_array();

    if (!config_map(section, NULL, err))
        return NULL;
    if (config_count(section) > INPUTS_MAX) {
        config_fail(section, err, "a runbook may have at most %d inputs", INPUTS_MAX);
        return NULL;
    }
    for (size_t i = 0; i < config_count(section); i++) {
        const struct config_node *node = section->items[i];
        AUTO_JSON *input = json_object();

        if (!inputs_check_name(node, node->key, inputs, err) || !read_input(node, input, err))
            return NULL;
        json_push(inputs, json_incref(input));
    }
    return json_incref(inputs);
}

struct field input_field(const json_t *input)
{
    const json_t *listed = json_get(input, "choices");
    const char **choices = listed ? xcalloc(json_array_size(listed) + 1, sizeof(char *)) : NULL;

    for (size_t i = 0; choices && i < json_array_size(listed); i++)
        choices[i] = json_string_value(json_array_get(listed, i));
    return (struct field){.name = json_get_text(input, "name"),
                          .type = (enum field_type)text_index(field_type_names, json_get_text(input, "type")),
                          .label = json_get_text(input, "label"),
                          .help = json_get_text(input, "help"),
                          .default_text = json_get_text(input, "default"),
                          .choices = choices,
                          .pattern = json_get_text(input, "pattern"),
                          .min = json_get_number(input, "min"),
                          .max = json_get_number(input, "max"),
                          .required = json_get_boolean(input, "required"),
                          .whole = json_get_boolean(input, "whole")};
}

char *input_text(const json_t *value)
{
    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    /* With all 17 digits, 0.1 would not come back as it was typed. */
    return json_is_real(value) ? xasprintf("%.15g", json_real_value(value)) : json_to_text(value);
}

json_t *inputs_variables(const json_t *values)
{
    json_t *variables = json_object();
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_foreach ((json_t *)values, name, value) {
        AUTO_FREE char *variable = xasprintf(INPUT_PREFIX "%s", name);
        AUTO_FREE char *text = input_text(value);

        for (char *letter = variable; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        json_put(variables, variable, json_text(text));
    }
    return variables;
}

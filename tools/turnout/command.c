#include "tools/turnout/command.h"

#include "engine/base/display.h"
#include "engine/base/text.h"

#include <stdio.h>

int complain(int status, const char *format, ...)
{
    AUTO_BUFFER shown = {0};
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    display_add_visible(&shown, message, strlen(message));
    fprintf(stderr, "turnout: %s\n", buffer_text(&shown));
    return status;
}

static const struct option_def *find_option(const struct command_def *command, const char *name, char letter)
{
    for (const struct option_def *option = command->options; option && option->name; option++)
        if (text_equal(option->name, name) || (letter && option->letter == letter))
            return option;
    return NULL;
}

const char *option_text(const struct invocation *invocation, const char *name)
{
    const struct option_def *option = find_option(invocation->command, name, 0);
    const char *given = json_get_text(invocation->options, name);

    return given || !option || !option->variable ? given : text_or_null(getenv(option->variable));
}

bool option_flag(const struct invocation *invocation, const char *name)
{
    return json_get_boolean(invocation->options, name);
}

static bool refuse_option(const struct command_def *command, const char *word, const char *name, struct error *err)
{
    const char *known[32] = {0};

    for (size_t i = 0; command->options && command->options[i].name && i < COUNT_OF(known) - 1; i++)
        known[i] = command->options[i].name;
    const char *nearest = text_nearest(known, name);
    return error_set(err, ERROR_INVALID_REQUEST, "%s has no option %.*s%s%s%s", command->name, (int)strcspn(word, "="),
                     word, nearest ? "; did you mean --" : "", nearest ? nearest : "", nearest ? "?" : "");
}

/* Moves *argv on when the value is the next word. */
static bool read_option(struct invocation *invocation, char ***argv, struct error *err)
{
    const char *word = **argv;
    bool is_long = word[1] == '-';
    const char *value = is_long && strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    AUTO_FREE char *name = xstrndup(word + 1 + is_long, strcspn(word + 1 + is_long, "="));
    const struct option_def *option = is_long ? find_option(invocation->command, name, 0)
                                              : find_option(invocation->command, NULL, (char)(word[2] ? 0 : word[1]));

    if (!option)
        return refuse_option(invocation->command, word, name, err);
    if (!option->value && value)
        return error_set(err, ERROR_INVALID_REQUEST, "--%s takes no value", option->name);
    if (option->value && !value)
        value = *++*argv;
    if (option->value && !value)
        return error_set(err, ERROR_INVALID_REQUEST, "--%s needs a value: %s", option->name, option->value);
    json_put(invocation->options, option->name, value ? json_stringn_nocheck(value, strlen(value)) : json_true());
    return true;
}

bool invocation_parse(struct invocation *invocation, char **argv, bool *help, struct error *err)
{
    const struct command_def *command = invocation->command;
    bool only_operands = false;
    size_t count = 0;

    while (argv[count])
        count++;
    invocation->options = json_object();
    invocation->operands = xcalloc(count + 1, sizeof(char *));
    for (; *argv && !*help; argv++) {
        if (only_operands || (*argv)[0] != '-' || text_equal(*argv, "-")) {
            invocation->operands[invocation->operand_count++] = *argv;
            only_operands = only_operands || command->operands_end_options;
        } else if (text_equal(*argv, "--")) {
            only_operands = true;
        } else if (text_equal(*argv, "--help") || text_equal(*argv, "-h")) {
            *help = true;
        } else if (!read_option(invocation, &argv, err)) {
            return false;
        }
    }
    if (!*help && invocation->operand_count < command->min_operands)
        return error_set(err, ERROR_INVALID_REQUEST, "%s needs %s", command->name, command->operands);
    if (!*help && invocation->operand_count > command->max_operands)
        return error_set(err, ERROR_INVALID_REQUEST, "%s does not take the argument '%s'", command->name,
                         invocation->operands[command->max_operands]);
    return true;
}

void invocation_free(struct invocation *invocation)
{
    json_decref(invocation->options);
    free(invocation->operands);
}

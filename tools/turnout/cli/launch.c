/* `launch` and `act`: any definition and any action, with their forms filled from NAME=VALUE words. */
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "extensions/client/turn.h"
#include "tools/turnout/cli/listing.h"
#include "tools/turnout/cli/render.h"
#include "tools/turnout/cli/submit.h"

#include <unistd.h>

#define VALUE_MAX_BYTES (4 * MIB)
#define INPUT_HELP "NAME=VALUE fills a field, and NAME@=FILE fills it from a file (- for stdin)."

static bool read_standard_input(struct buffer *out, struct error *err)
{
    for (ssize_t count = 1; count > 0;) {
        count = read(STDIN_FILENO, buffer_reserve(out, 64 * KIB), 64 * KIB);
        if (count < 0)
            return error_from_errno(err, "cannot read stdin");
        buffer_set_length(out, out->length + (size_t)count);
        if (out->length > VALUE_MAX_BYTES)
            return error_set(err, ERROR_SYSTEM, "stdin holds more than %zu bytes", VALUE_MAX_BYTES);
    }
    return true;
}

static bool read_field(struct session *session, const char *word, json_t *input)
{
    const char *value = strchr(word, '=');
    AUTO_BUFFER content = {0};

    if (!value || value == word || !utf8_is_clean(word, (size_t)(value - word)))
        return session_misuse(session, "'%s' is not NAME=VALUE", word);

    bool from_file = value[-1] == '@';
    AUTO_FREE char *name = xstrndup(word, (size_t)(value - word) - from_file);
    value++;
    if (json_object_get(input, name))
        return session_misuse(session, "%s is given twice", name);
    if (!from_file)
        return session_put(session, input, name, value);
    if (!(text_equal(value, "-") ? read_standard_input(&content, &session->err)
                                 : file_read(value, VALUE_MAX_BYTES, &content, &session->err)))
        return false;
    if (!utf8_is_clean(buffer_text(&content), content.length))
        return session_misuse(session, "%s must be UTF-8 text with no NUL", name);
    return session_put(session, input, name, buffer_text(&content));
}

static bool read_fields(struct session *session, char *const *words, json_t *input)
{
    for (; *words; words++)
        if (!read_field(session, *words, input))
            return false;
    return true;
}

static bool ask_for_missing(struct session *session, const json_t *fields, json_t *input)
{
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const char *name = json_get_text(field, "name");

        if (!name || !json_get_boolean(field, "required") || json_get(field, "default") || json_get(input, name))
            continue;
        AUTO_FREE char *choices = value_text(json_get(field, "choices"));
        AUTO_FREE char *question = xasprintf(choices ? "%s (%s): " : "%s: ", json_get_text(field, "label"), choices);
        terminal_prompt(question);
        AUTO_FREE char *answer = terminal_read_line();
        if (!answer)
            return error_set(&session->err, ERROR_CONFIG, "nothing was launched");
        if (!session_put(session, input, name, answer))
            return false;
    }
    return true;
}

/* The server judges the input; this only spares a person at a terminal a refusal. */
static bool complete_on_terminal(struct session *session, const char *id, json_t *input)
{
    if (!terminal_is_interactive())
        return true;

    AUTO_JSON *definition = session_get_launcher(session, id);
    return definition && ask_for_missing(session, json_get(definition, "fields"), input);
}

static void put_launcher(const json_t *definition)
{
    put_text(stdout, STYLE_STRONG, json_get_text(definition, "id"));
    put_line(stdout, STYLE_PLAIN, "  %s", json_get_text(definition, "title"));
    put_form(stdout, json_get(definition, "fields"));
}

static int launch(struct session *session)
{
    static const struct listing launchers = {.put_item = put_launcher, .when_empty = "You may launch nothing here."};
    const char *definition = session->operands[0];
    AUTO_JSON *input = json_object();

    if (!definition)
        return listing_print_of_node(session, "/definitions", &launchers);
    if (!read_fields(session, session->operands + 1, input) || !complete_on_terminal(session, definition, input))
        return session_fail(session);

    AUTO_JSON *reply = submit_launch(session, definition, input);
    int status = submit_report(session, reply);
    if (!reply && session->err.code == ERROR_NOT_FOUND)
        notice("`turnout launch` lists what you may launch");
    return status;
}
WITH_SESSION(launch)

const struct command_def launch_command = {
    .name = "launch",
    .group = GROUP_RUN,
    .summary = "Launch a runbook or any other definition, or list what can be launched",
    .operands = "[DEFINITION [NAME=VALUE...]]",
    .details = INPUT_HELP "\nOn a terminal it asks for required fields that are missing. It prints the process's id.\n"
                          "With --follow it exits as `run` would for the last turn; Ctrl-C leaves the process going.",
    .options = CLIENT_OPTIONS(FOLLOW_OPTION, NODE_OPTION, TITLE_OPTION,
                              {"unattended", NULL, "Nobody will answer its questions, so do not wait for that"},
                              KEY_OPTION, JSON_OPTION),
    .max_operands = SIZE_MAX,
    .run = launch_main,
};

static int act(struct session *session)
{
    AUTO_JSON *input = json_object();

    if (!read_fields(session, session->operands + 2, input))
        return session_fail(session);

    AUTO_JSON *reply =
        submit_action(session, session->operands[0], session->operands[1], input, session_option(session, "turn"));
    return submit_report(session, reply);
}
WITH_SESSION(act)

const struct command_def act_command = {
    .name = "act",
    .group = GROUP_RUN,
    .summary = "Take one of a process's actions, such as retry, resolve or close",
    .operands = "PROCESS_ID ACTION [NAME=VALUE...]",
    .details = INPUT_HELP "\n`turnout show PROCESS_ID` lists the actions that you may take, with their fields.",
    .options = CLIENT_OPTIONS(FOLLOW_OPTION, {"turn", "ID", "Act only if this is still the selected turn"}, KEY_OPTION,
                              JSON_OPTION),
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .run = act_main,
};

#include "processes/command/options.h"

#include "engine/base/redact.h"
#include "engine/base/text.h"

#include <unistd.h>

static bool is_variable_name(const char *name)
{
    return name[0] && !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")];
}

static json_t *inherit(const json_t *passed)
{
    static const char *const always[] = {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", NULL};
    json_t *environment = json_object();

    for (char **variable = environ; *variable; variable++) {
        size_t length = strcspn(*variable, "=");
        AUTO_FREE char *name = xstrndup(*variable, length);

        if ((*variable)[length] && is_variable_name(name) &&
            (text_index(always, name) >= 0 || text_starts_with(name, "LC_") || json_has_text(passed, name)))
            json_put(environment, name, json_string_nocheck(*variable + length + 1));
    }
    return environment;
}

static bool read_environment(const struct config_node *list, json_t **out, struct error *err)
{
    AUTO_JSON *passed = NULL;

    if (!config_texts(list, &passed, err))
        return false;
    for (size_t i = 0; i < config_count(list); i++) {
        const char *name = list->items[i]->text;

        if (!is_variable_name(name))
            return config_fail(list->items[i], err, "pass_env lists the names of variables, such as SSH_AUTH_SOCK");
        redact_add_setting(name, getenv(name));
    }
    *out = inherit(passed);
    return true;
}

static bool read_shell(const struct config_node *list, json_t **out, struct error *err)
{
    *out = json_strings(STRINGS("bash", "-lc"));
    if (!config_texts(list, out, err))
        return false;
    redact_add_arguments(*out);
    return json_array_size(*out) >= 2 ||
           config_fail(list, err, "shell must be a program and its option for a command, such as [bash, -lc]");
}

bool command_options_read(const struct config_node *section, struct command_options *out, struct error *err)
{
    *out = (struct command_options){.max_running = 1024, .log_limit = 64 * MIB};
    return config_map(section, STRINGS("shell", "pass_env", "max_running", "log_limit"), err) &&
           read_shell(config_get(section, "shell"), &out->shell, err) &&
           read_environment(config_get(section, "pass_env"), &out->environment, err) &&
           config_integer(config_get(section, "max_running"), 1, 100000, &out->max_running, err) &&
           config_size(config_get(section, "log_limit"), 0, INT64_C(1) << 40, &out->log_limit, err);
}

void command_options_free(struct command_options *options)
{
    json_decref(options->shell);
    json_decref(options->environment);
    *options = (struct command_options){0};
}

#include "engine/base/display.h"
#include "engine/base/text.h"
#include "tools/turnout/server/options.h"

#include <stdio.h>

/* A message about a file starts "FILE:LINE: ", which a program should not have to take apart. */
static void add_problem(json_t *problems, const char *file, const char *message)
{
    const char *rest = file && text_starts_with(message, file) ? message + strlen(file) : "";
    long line = rest[0] == ':' ? strtol(rest + 1, NULL, 10) : 0;

    json_push(problems, json_pack("{so so so}", "file", json_text(line ? file : NULL), "line",
                                  line ? json_integer(line) : json_null(), "message", json_text(message)));
}

static json_t *list_extensions(const struct registry *registry)
{
    json_t *names = json_array();

    for (const struct extension_def *const *def = all_extensions; registry && *def; def++)
        if (registry_find(registry, (*def)->name))
            json_push(names, json_text((*def)->name));
    return names;
}

static json_t *examine(const struct invocation *invocation)
{
    AUTO(server_options_free) struct server_options options = {0};
    struct error err = {0};
    struct registry *registry =
        server_options_read(invocation, &options, &err) ? server_options_load(&options, &err) : NULL;
    json_t *problems = json_array();

    if (!registry)
        add_problem(problems, options.config_path, err.message);
    json_t *report =
        json_pack("{sb so sb so so}", "ok", json_array_size(problems) == 0, "config", json_text(options.config_path),
                  "exists", !options.config_is_missing, "extensions", list_extensions(registry), "problems", problems);
    registry_free(registry);
    return report;
}

static void print_report(const json_t *report)
{
    const json_t *problems = json_get(report, "problems");
    const char *path = json_get_text(report, "config");
    AUTO_BUFFER shown = {0};

    for (size_t i = 0; i < json_array_size(problems); i++)
        complain(EXIT_FAILURE, "%s", json_get_text(json_array_get(problems, i), "message"));
    if (json_array_size(problems) > 0)
        return;
    display_add_line(&shown, path, strlen(path));
    printf("%s %s\n", buffer_text(&shown),
           json_get_boolean(report, "exists") ? "is valid." : "does not exist yet; `turnout serve` will write it.");
}

static int run_check(const struct invocation *invocation)
{
    AUTO_JSON *report = examine(invocation);
    AUTO_FREE char *text = json_to_text(report);

    if (option_flag(invocation, "json"))
        puts(text);
    else
        print_report(report);
    return json_get_boolean(report, "ok") ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command_def check_command = {
    .name = "check",
    .group = SERVER_GROUP,
    .summary = "Validate the configuration and the runbooks",
    .details = "It reads what `turnout serve` would read, given the same options, and changes nothing.\n"
               "It needs neither a server nor a database. The exit status is 1 if there is a problem.",
    .options = (const struct option_def[]){SERVER_OPTIONS, {"json", NULL, "Print the report as JSON"}, {0}},
    .run = run_check,
};

#include "engine/base/display.h"
#include "engine/base/redact.h"
#include "engine/base/text.h"
#include "processes/runbook/runbooks.h"
#include "tools/turnout/server/options.h"
#include "tools/turnout/server/preview.h"

#include <stdio.h>

/* A message about a file starts "FILE:LINE: ", which a program should not have to take apart. */
static void add_problem(json_t *problems, const char *message)
{
    AUTO_FREE char *shown = redact_text(message);
    json_t *problem = json_pack("{sn sn so}", "file", "line", "message", json_text(shown));

    for (const char *colon = strchr(message, ':'); colon; colon = strchr(colon + 1, ':')) {
        size_t digits = strspn(colon + 1, "0123456789");

        if (digits > 0 && text_starts_with(colon + 1 + digits, ": ")) {
            json_put(problem, "file", json_text_n(message, (size_t)(colon - message)));
            json_put(problem, "line", json_integer(strtol(colon + 1, NULL, 10)));
            break;
        }
    }
    json_push(problems, problem);
}

/* The server only warns of a broken runbook, since one bad file should not keep it down. */
static void add_runbook_problems(json_t *problems, const struct registry *registry)
{
    const void *runbooks = registry_find(registry, "runbooks");
    AUTO_JSON *messages = runbooks ? runbooks_problems(runbooks) : NULL;

    for (size_t i = 0; i < json_array_size(messages); i++)
        add_problem(problems, json_string_value(json_array_get(messages, i)));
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
    json_t *preview =
        registry && option_flag(invocation, "show") ? config_preview(registry_settings(registry), &err) : NULL;

    if (registry)
        add_runbook_problems(problems, registry);
    if (!registry || (option_flag(invocation, "show") && !preview))
        add_problem(problems, err.message);
    json_t *report =
        json_pack("{sb so sb so so}", "ok", json_array_size(problems) == 0, "config", json_text(options.config_path),
                  "exists", !options.config_is_missing, "extensions", list_extensions(registry), "problems", problems);
    if (preview)
        json_put(report, "preview", preview);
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
    if (json_get(report, "preview")) {
        AUTO_FREE char *text = xcheck(json_dumps(json_get(report, "preview"), JSON_INDENT(2) | JSON_ENSURE_ASCII));

        puts(text);
    }
    if (json_array_size(problems) > 0 || json_get(report, "preview"))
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
    .options = (const struct option_def[]){SERVER_OPTIONS,
                                           {"show", NULL, "Print the configuration, with credentials hidden"},
                                           {"json", NULL, "Print the report as JSON"},
                                           {0}},
    .run = run_check,
};

#include "processes/command/plan.h"

#include "processes/command/format/order.h"
#include "processes/command/logs.h"

bool plan_uses_checked_shell(const struct command_plan *plan, const struct command_options *options)
{
    return !plan->sandbox && !plan->switch_user && (!plan->shell || json_equal(plan->shell, options->shell));
}

static void add_arguments(struct buffer *message, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        order_add(message, ITEM_ARGUMENT, json_string_value(json_array_get(list, i)));
}

static bool add_variables(struct buffer *message, enum order_item item, json_t *variables, struct error *err)
{
    const char *name = NULL;
    const json_t *value = NULL;

    json_object_foreach (variables, name, value) {
        const char *text = json_string_value(value);

        if (!name[0] || strchr(name, '=') || !text || strlen(text) != json_string_length(value))
            return error_set(err, ERROR_CONFIG, "'%s' and its value cannot be an environment variable", name);
        order_add_pair(message, item, name, text);
    }
    return true;
}

static bool add_environment(struct buffer *message, const struct command_plan *plan, const struct runner *runner,
                            const char *turn_id, struct error *err)
{
    AUTO_JSON *variables = json_copy(runner->options.environment);
    const char *name = NULL;
    const json_t *value = NULL;

    /* So that `pwd` gives the directory as it was named, links and all. */
    if (plan->directory && !plan->sandbox)
        json_put(variables, "PWD", json_string_nocheck(plan->directory));
    if (plan->environment)
        json_object_update(variables, plan->environment);
    json_put(variables, TURN_VARIABLE, json_text(turn_id));
    json_put(variables, ORIGIN_VARIABLE, json_text(runner->spools.origin));
    json_object_foreach (plan->secrets, name, value)
        json_object_del(variables, name);
    return add_variables(message, ITEM_VARIABLE, variables, err) &&
           add_variables(message, ITEM_SECRET, plan->secrets, err);
}

bool plan_to_order(const struct command_plan *plan, const struct runner *runner, const struct work *work,
                   int64_t start_by_ms, struct buffer *message, struct error *err)
{
    AUTO_FREE char *log_path = logs_path(runner->logs, work->process_id, work->turn_id);
    struct order_terms terms = {.kind = ORDER_RUN,
                                .start_by_ms = start_by_ms,
                                .timeout_ms = plan->timeout_ms,
                                .log_limit = runner->options.log_limit,
                                .open_files = runner->open_files,
                                .uid = plan->switch_user ? (int64_t)plan->uid : -1,
                                .gid = plan->gid,
                                .sandboxed = plan->sandbox != NULL,
                                .stop_leftovers = plan->stop_leftovers};

    if (!plan->command || plan->timeout_ms <= 0)
        return error_set(err, ERROR_INTERNAL, "its plan has no command or no timeout");
    TEXT_COPY(terms.turn_id, work->turn_id);
    order_begin(message, terms);
    order_add(message, ITEM_DIRECTORY, plan->directory ? plan->directory : "/");
    order_add(message, ITEM_LOG, log_path);
    add_arguments(message, plan->sandbox);
    add_arguments(message, plan->shell ? plan->shell : runner->options.shell);
    order_add(message, ITEM_ARGUMENT, "--");
    order_add(message, ITEM_ARGUMENT, plan->command);
    if (!add_environment(message, plan, runner, work->turn_id, err))
        return false;
    return message->length <= ORDER_MAX_BYTES ||
           error_set(err, ERROR_TOO_LARGE, "with its environment it takes %zu KiB, and the limit is %zu KiB",
                     message->length / KIB, ORDER_MAX_BYTES / KIB);
}

void plan_free(struct command_plan *plan)
{
    free(plan->command);
    free(plan->directory);
    json_decref(plan->shell);
    json_decref(plan->environment);
    json_decref(plan->secrets);
    json_decref(plan->sandbox);
}

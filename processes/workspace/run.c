#include "processes/workspace/run.h"

#include "processes/command/result.h"
#include "processes/workspace/path.h"
#include "processes/workspace/recovery.h"
#include "processes/workspace/sandbox.h"
#include "processes/workspace/secrets.h"

#include <unistd.h>

json_t *workspace_run_order(const struct workspace *workspace, const char *command, const char *folder,
                            const struct run_options *options)
{
    AUTO_FREE char *cwd = path_join(workspace->path, folder);
    json_t *order = run_options_to_json(options);

    json_put(order, "command", json_text(command));
    json_put(order, "cwd", json_text(cwd));
    json_put(order, "root", json_text(workspace->path));
    json_put(order, "sandbox", json_text(sandbox_names[workspace->sandbox]));
    json_put(order, "network", json_boolean(workspace->network));
    return order;
}

static bool check_as_approved(const struct workspace *workspace, const json_t *order, struct error *err)
{
    if (text_equal(json_get_text(order, "root"), workspace->path) &&
        text_equal(json_get_text(order, "sandbox"), sandbox_names[workspace->sandbox]) &&
        json_get_boolean(order, "network") == workspace->network)
        return true;
    return error_set(err, ERROR_WORKSPACE_UNAVAILABLE,
                     "the workspace's path, sandbox or network setting has changed since the request; submit it again");
}

/* The directory on the host. Work that ran since the request may have put a link in its place. */
static char *find_directory(const struct workspace *workspace, const char *worktree, const char *cwd, struct error *err)
{
    const char *below = cwd + strlen(workspace->path);
    AUTO_FREE char *directory = xasprintf("%s%s", worktree ? worktree : workspace->path, below);
    char *now = below[0] ? path_canonical(directory, NULL) : xstrdup(directory);

    if (text_equal(now, directory))
        return now;
    free(now);
    error_set(err, ERROR_WORKSPACE_UNAVAILABLE, "the directory %s has been replaced by a link since the request", cwd);
    return NULL;
}

/* bubblewrap itself is not confined, and LD_LIBRARY_PATH could have it load what a command wrote. */
static json_t *take_loader_variables(json_t *environment)
{
    json_t *taken = json_object();
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (environment, name, value)
        if (text_starts_with(name, "LD_"))
            json_put(taken, name, json_incref(value));
    json_object_foreach (taken, name, value)
        json_object_del(environment, name);
    return taken;
}

static bool confine(const struct workspaces *workspaces, const struct workspace *workspace, const char *cwd,
                    const char *worktree, struct command_plan *plan, struct error *err)
{
    AUTO_JSON *loader_variables = take_loader_variables(plan->environment);
    struct sandbox_plan sandbox = {
        .cwd = cwd, .status_fd = COMMAND_STATUS_FD, .worktree = worktree, .variables = loader_variables};
    AUTO_JSON *defaults = json_pack("{ss ss ss ss}", "HOME", SANDBOX_HOME, "TMPDIR", "/tmp", "USER", workspace->user,
                                    "LOGNAME", workspace->user);

    json_object_update_missing(plan->environment, defaults);
    free(plan->directory);
    plan->directory = NULL;
    plan->switch_user = geteuid() == 0;
    plan->uid = workspace->uid;
    plan->gid = workspace->gid;
    plan->sandbox = sandbox_arguments(workspaces, workspace, &sandbox, err);
    return plan->sandbox != NULL;
}

static bool plan_command(const struct work *work, struct command_plan *plan, struct error *err)
{
    const struct workspaces *workspaces = workspaces_of(work->definition);
    const struct workspace *workspace = workspace_of(work->definition, work->process);
    const json_t *order = json_get(work->process->turn.memo, "order");
    const char *cwd = json_get_text(order, "cwd");

    if (!workspace_check_usable(workspaces, json_get_text(work->process->params, "workspace"), err) ||
        !check_as_approved(workspace, order, err))
        return false;

    AUTO_FREE char *worktree = workspace_worktree(workspaces, work->process, "tree");
    plan->command = xstrdup(json_get_text(order, "command"));
    plan->timeout_ms = json_get_integer(order, "timeoutMs");
    plan->shell = json_incref(json_get(order, "shell"));
    plan->environment = json_get(order, "env") ? json_copy(json_get(order, "env")) : json_object();
    plan->stop_leftovers = true;
    plan->directory = find_directory(workspace, worktree, cwd, err);
    plan->secrets = plan->directory ? secrets_load(workspace, err) : NULL;
    if (!plan->secrets)
        return false;
    return workspace->sandbox == SANDBOX_NONE || confine(workspaces, workspace, cwd, worktree, plan, err);
}

const struct command_work workspace_run_work = COMMAND_WORK(plan_command);

void workspace_run_enter(struct step *step, const json_t *order, int64_t sequence, bool claim_fence)
{
    step_set_turn_memo(step, "order", json_incref((json_t *)order));
    step_set_turn_memo(step, "sequence", json_integer(sequence));
    command_announce(step, json_get_text(order, "command"));
    if (claim_fence)
        step_claim_fence(step, step->process->scope, 0);
}

enum run_ending workspace_run_settle(struct step *step)
{
    const json_t *order = json_get(step->turn->memo, "order");
    struct command_request request = {.sequence = json_get_integer(step->turn->memo, "sequence"),
                                      .command = json_get_text(order, "command"),
                                      .cwd = json_get_text(order, "cwd"),
                                      .timeout_ms = json_get_integer(order, "timeoutMs")};

    switch (command_conclude(step, &request)) {
    case COMMAND_FINISHED:
        return RUN_FINISHED;
    case COMMAND_TIMED_OUT:
        return RUN_TIMED_OUT;
    case COMMAND_CANCELLED:
        return RUN_CANCELLED;
    case COMMAND_INTERRUPTED:
    case COMMAND_NOT_STARTED:
        return RUN_ERROR;
    case COMMAND_UNPROVEN:
        break;
    }
    json_t *remains = command_remains(step->turn);
    recovery_pass(step, command_unproven_reason(step->turn), command_message(step->turn),
                  remains ? json_incref(remains) : json_object());
    return RUN_UNPROVEN;
}

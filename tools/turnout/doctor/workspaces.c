/* Hosted workspaces: their folders and secrets, their sandboxes, and their git repositories. */
#include "engine/base/redact.h"
#include "engine/base/subprocess.h"
#include "processes/workspace/sandbox.h"
#include "processes/workspace/secrets.h"
#include "tools/turnout/doctor/probe.h"

#include <errno.h>
#include <unistd.h>

#define HUNG_MOUNT "look for a hung mount under a workspace, or among its `mounts`"

/* NULL if there are none. */
static const struct workspaces *hosted_of(const struct patient *patient)
{
    const struct workspaces *hosted = registry_find(patient->registry, WORKSPACES_EXTENSION);

    return hosted && hosted->count > 0 ? hosted : NULL;
}

/* Loads one secret by itself, so that a faulty one does not hide the others. */
static json_t *load_secret(const struct workspace *workspace, const char *name, struct error *err)
{
    AUTO_JSON *only = json_pack("{sO}", name, json_get(workspace->secrets, name));
    struct workspace narrowed = *workspace;

    narrowed.secrets = only;
    return secrets_load(&narrowed, err);
}

void workspaces_hide_secrets(const struct patient *patient)
{
    const struct workspaces *hosted = hosted_of(patient);
    struct error ignored = {0};
    const char *name = NULL;
    const json_t *value = NULL;

    for (size_t i = 0; hosted && i < hosted->count; i++) {
        json_object_foreach (hosted->items[i].secrets, name, value) {
            AUTO_JSON *secret = load_secret(&hosted->items[i], name, &ignored);

            redact_add_secret(json_get_text(secret, name));
        }
        json_object_foreach (hosted->items[i].options.env, name, value)
            redact_add_setting(name, json_string_value(value));
    }
}

static bool run_as_its_user(const struct workspace *workspace, struct subprocess_options options,
                            struct subprocess_result *result, struct error *err)
{
    options.directory = "/";
    options.output_limit = 64 * KIB;
    options.switch_user = geteuid() == 0;
    options.uid = workspace->uid;
    options.gid = workspace->gid;
    return subprocess_run(&options, result, err);
}

static int try_access(void *path)
{
    return access(path, R_OK | W_OK | X_OK) == 0 ? 0 : errno;
}

static void check_folder(const struct workspace *workspace)
{
    struct subprocess_options options = {
        .argv = STRINGS("a check of the folder"), .function = try_access, .function_arg = workspace->path};
    AUTO(subprocess_result_free) struct subprocess_result result = {0};
    struct error err = {0};

    if (workspace->problem)
        found_failure("workspace_missing", "create the folder or mend its `path`, then reload the server", "%s: %s",
                      workspace->name, workspace->problem);
    else if (run_as_its_user(workspace, options, &result, &err) && result.exit_code == 0)
        found_ok("workspace_ok", "%s: the user %s can write in %s", workspace->name, workspace->user, workspace->path);
    else
        found_failure("workspace_denied", "give the folder to that user, and let them enter the folders above it",
                      "%s: the user %s cannot write in %s: %s", workspace->name, workspace->user, workspace->path,
                      err.code ? err.message : strerror(result.exit_code));
}

static void check_secrets(const struct workspace *workspace)
{
    const char *name = NULL;
    const json_t *source = NULL;

    json_object_foreach (workspace->secrets, name, source) {
        const char *variable = json_get_text(source, "env");
        struct error err = {0};
        AUTO_JSON *secret = load_secret(workspace, name, &err);

        if (secret)
            found_ok("secret_ok", "%s: the secret %s can be read", workspace->name, name);
        else if (variable && !getenv(variable))
            found_warning("secret_unset", "make sure that the server's environment has it (/etc/default/turnout)",
                          "%s: the secret %s comes from %s, which is not set here", workspace->name, name, variable);
        else
            found_failure("secret_unusable", "mend the secret's file or variable; see docs/hosted-workspace.md",
                          "%s: %s", workspace->name, err.message);
    }
}

static void probe_workspaces(const struct patient *patient)
{
    const struct workspaces *hosted = hosted_of(patient);

    if (!hosted)
        found_skipped("not_used", "no workspace is configured");
    for (size_t i = 0; hosted && i < hosted->count; i++) {
        check_folder(&hosted->items[i]);
        check_secrets(&hosted->items[i]);
    }
}

const struct probe workspaces_probe = {"workspaces", probe_workspaces, .needs_configuration = true,
                                       .if_stuck = HUNG_MOUNT};

static void check_sandbox(const struct workspaces *hosted, const struct workspace *workspace)
{
    struct error err = {0};

    if (workspace->sandbox == SANDBOX_NONE)
        found_skipped("sandbox_off", "%s: it has `sandbox: none`, so its commands are not confined", workspace->name);
    else if (workspace->problem)
        found_skipped("not_probed", "%s: its folder is missing", workspace->name);
    else if (!hosted->bubblewrap)
        found_failure("sandbox_missing", "install bubblewrap", "%s: bwrap is not on the PATH", workspace->name);
    else if (sandbox_probe(hosted, workspace, &err))
        found_ok("sandbox_ok", "%s: a command runs in its sandbox", workspace->name);
    else
        found_failure("sandbox_broken", "allow unprivileged user namespaces, and check the workspace's `mounts`", "%s",
                      err.message);
}

static void probe_sandboxes(const struct patient *patient)
{
    const struct workspaces *hosted = hosted_of(patient);

    if (!hosted || !hosted->shell_enabled)
        found_skipped("not_used", "no workspace runs commands");
    for (size_t i = 0; hosted && hosted->shell_enabled && i < hosted->count; i++)
        check_sandbox(hosted, &hosted->items[i]);
}

const struct probe sandboxes_probe = {"sandbox", probe_sandboxes, .needs_configuration = true, .if_stuck = HUNG_MOUNT};

/* In the sandbox, as the server does it: commands may have written the repository's configuration. */
static bool ask_git(const struct workspaces *hosted, const struct workspace *workspace,
                    struct subprocess_result *result, struct error *err)
{
    AUTO_JSON *arguments = workspace->sandbox == SANDBOX_NONE
                               ? json_array()
                               : sandbox_arguments(hosted, workspace, &(struct sandbox_plan){0}, err);
    AUTO_FREE char *folder = xasprintf("--git-dir=%s/.git", workspace->path);
    AUTO_JSON *git = json_strings(STRINGS("env", "git", folder, "rev-parse", "--verify", "--quiet", "HEAD^{commit}"));

    if (!arguments)
        return false;
    json_array_extend(arguments, git);
    AUTO_FREE const char **argv = sandbox_argv(arguments);
    return run_as_its_user(workspace,
                           (struct subprocess_options){
                               .argv = argv, .environment = STRINGS("PATH=" SANDBOX_PATH, "GIT_CONFIG_NOSYSTEM=1")},
                           result, err);
}

static void check_git(const struct workspaces *hosted, const struct workspace *workspace)
{
    AUTO(subprocess_result_free) struct subprocess_result result = {0};
    struct error err = {0};

    if (workspace->problem)
        found_skipped("not_probed", "%s: its folder is missing", workspace->name);
    else if (!ask_git(hosted, workspace, &result, &err))
        found_skipped("not_probed", "%s: %s", workspace->name, err.message);
    else if (result.exit_code == 0)
        found_ok("git_ok", "%s: worktrees can start from %.12s", workspace->name, buffer_text(&result.output));
    else if (result.exit_code == 127)
        found_failure("git_missing", "install git, or set `worktrees: false`", "%s: git is not in " SANDBOX_PATH,
                      workspace->name);
    else
        found_failure("git_unusable", "make the workspace a git repository with a commit, or set `worktrees: false`",
                      "%s: %s", workspace->name,
                      result.errors.length ? result.errors.data : "the repository has no commit");
}

static void probe_git(const struct patient *patient)
{
    const struct workspaces *hosted = hosted_of(patient);
    bool is_used = false;

    for (size_t i = 0; hosted && i < hosted->count; i++) {
        is_used |= hosted->items[i].worktrees;
        if (hosted->items[i].worktrees)
            check_git(hosted, &hosted->items[i]);
    }
    if (!is_used)
        found_skipped("not_used", "no workspace has `worktrees: true`");
}

const struct probe git_probe = {"git", probe_git, .needs_configuration = true,
                                .if_stuck = "git hangs; look for a pipe or a hung mount in the workspace's .git"};

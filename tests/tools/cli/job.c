#include "tests/tools/cli/job.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct job last_script;

void site_start(void)
{
    site = server_new("main", postgres_new_database(), "");
    site->home = scratch("own");
    mkdir(site->home, 0755);
    mkdir(scratch("guarded"), 0755);
    mkdir(scratch("runbooks"), 0755);
    write_file(site->config_path,
               textf("extension_loading: {sources: [local-shell, hosted-workspace, runbooks]}\n"
                     "commands: {shell: [bash, -c], log_limit: 1MiB}\n"
                     "actors: {lead: {}, oncall: {}}\n"
                     "extensions:\n"
                     "  hosted-workspace:\n"
                     "    {files_enabled: true, shell_enabled: true, approval_mode: default, workspaces: {\n"
                     "      own: {path: %s, sandbox: none, operators: [oncall]},\n"
                     "      guarded: {path: %s, sandbox: none, operators: [oncall], approvers: [lead]}}}\n",
                     site->home, scratch("guarded")));
    write_file(scratch("runbooks/broken.yaml"), "id: broken\nworkspace: own\nstrat: a\n");
    write_file(scratch("runbooks/inner.yaml"),
               "id: inner\ntitle: Inner\nworkspace: own\npreapproved: [admin]\nstart: check\n"
               "turns: {check: {run: echo from the child; test -e ok, next: {success: completed}}}\n");
    write_file(scratch("runbooks/slow.yaml"),
               "id: slow\ntitle: Slow\nworkspace: own\npreapproved: [admin]\nstart: nap\n"
               "turns: {nap: {run: sleep 600, timeout: 100ms, next: {success: completed}}}\n");
    write_file(scratch("runbooks/ship.yaml"),
               "id: ship\ntitle: Ship it\nworkspace: own\npreapproved: [admin]\n"
               "inputs: {version: {type: string, required: true}}\n"
               "start: gate\n"
               "turns:\n"
               "  gate: {approve: Ship this build, next: {allow: why, deny: completed}}\n"
               "  why: {ask: Which ticket, as: ticket, next: {answered: end}}\n"
               "  end: {run: 'echo \"shipped $INPUT_VERSION for $INPUT_TICKET\"', next: {success: nested}}\n"
               "  nested: {runbook: inner, next: {success: completed}}\n");
    server_start(site);
}

const char *at_home(const char *name)
{
    return textf("%s/%s", site->home, name);
}

const char *as_actor(const char *actor)
{
    return textf("TURNOUT_TOKEN=%s", server_token(site, actor));
}

const char *waiting_turn(void)
{
    json_t *list = NULL;

    WAIT_UNTIL(at(list = api_get(site, NULL, "/processes?attention=true"), "items.0"));
    return text_at(list, "items.0.turnId");
}

json_t *newest_process(void)
{
    return at(api_get(site, NULL, "/processes"), "items.0");
}

static void spawn(struct job *job, const char *text, posix_spawn_file_actions_t *actions)
{
    const char *const *argv = STRINGS("/bin/bash", "-o", "pipefail", "-c", text);
    const char *const *environment = STRINGS(
        textf("PATH=%.*s:/usr/bin:/bin", (int)(strrchr(TURNOUT_PROGRAM, '/') - TURNOUT_PROGRAM), TURNOUT_PROGRAM),
        "LANG=C.UTF-8", "TERM=xterm", "UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1", textf("HOME=%s", site->home),
        textf("TURNOUT_STATE_DIR=%s", site->state_dir));
    posix_spawnattr_t attributes;
    sigset_t all;

    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_addclosefrom_np(actions, 3);
    posix_spawn_file_actions_addchdir_np(actions, site->home);
    ck_assert_int_eq(
        posix_spawn(&job->pid, argv[0], actions, &attributes, (char *const *)argv, (char *const *)environment), 0);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(actions);
}

static struct job start(bool on_terminal, const char *format, va_list arguments)
{
    static int count;
    AUTO_FREE char *text = xvasprintf(format, arguments);
    struct job job = {.terminal = -1};
    posix_spawn_file_actions_t actions;

    job.output_path = scratch("job%d.out", ++count);
    job.errors_path = scratch("job%d.err", count);
    posix_spawn_file_actions_init(&actions);
    if (on_terminal) {
        job.terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
        ck_assert(job.terminal >= 0 && grantpt(job.terminal) == 0 && unlockpt(job.terminal) == 0);
        ioctl(job.terminal, TIOCSWINSZ, &(struct winsize){.ws_row = 50, .ws_col = 200});
        posix_spawn_file_actions_addopen(&actions, 0, ptsname(job.terminal), O_RDWR, 0);
        posix_spawn_file_actions_adddup2(&actions, 0, 1);
        posix_spawn_file_actions_adddup2(&actions, 0, 2);
    } else {
        posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_addopen(&actions, 1, job.output_path, O_WRONLY | O_CREAT, 0644);
        posix_spawn_file_actions_addopen(&actions, 2, job.errors_path, O_WRONLY | O_CREAT, 0644);
    }
    spawn(&job, text, &actions);
    return job;
}

struct job job_start(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    struct job job = start(false, format, arguments);
    va_end(arguments);
    return job;
}

struct job job_start_on_terminal(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    struct job job = start(true, format, arguments);
    va_end(arguments);
    return job;
}

static void record_screen(const struct job *job)
{
    char bytes[4096];

    for (ssize_t count = 0; job->terminal >= 0 && (count = read(job->terminal, bytes, sizeof(bytes))) > 0;) {
        AUTO_CLOSE int fd = open(job->output_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);

        ck_assert(fd_write_all(fd, bytes, (size_t)count));
    }
}

const char *job_output(struct job *job)
{
    record_screen(job);
    return read_file(job->output_path);
}

const char *job_errors(const struct job *job)
{
    return read_file(job->errors_path);
}

int job_wait(struct job *job)
{
    int status = 0;

    for (int64_t deadline_ms = clock_elapsed_ms() + PATIENCE_MS; waitpid(job->pid, &status, WNOHANG) == 0;) {
        record_screen(job);
        if (!pause_before(deadline_ms)) {
            kill(-job->pid, SIGKILL);
            ck_abort_msg("the job did not end: %.1500s %.1500s", job_output(job), job_errors(job));
        }
    }
    record_screen(job);
    fd_close(&job->terminal);
    job->status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    /* A sanitizer's exit status can be the one that the test expects. */
    assert_lacks(job_errors(job), "Sanitizer");
    assert_lacks(job_errors(job), "runtime error");
    return job->status;
}

void job_expect(struct job *job, const char *text)
{
    const char *screen = NULL;

    for (int64_t deadline_ms = clock_elapsed_ms() + PATIENCE_MS; !strstr((screen = job_output(job)) + job->seen, text);)
        ck_assert_msg(pause_before(deadline_ms), "'%s' never came after: %.2000s %.1000s", text, screen + job->seen,
                      job_errors(job));
    job->seen = (size_t)(strstr(screen + job->seen, text) - screen) + strlen(text);
}

void job_type(struct job *job, const char *keys)
{
    ck_assert(fd_write_all(job->terminal, keys, strlen(keys)));
}

const char *script(int status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    last_script = start(false, format, arguments);
    va_end(arguments);
    ck_assert_msg(job_wait(&last_script) == status, "%.300s: exit %d, not %d: %.1000s %.1500s", format,
                  last_script.status, status, job_output(&last_script), script_errors());
    return job_output(&last_script);
}

const char *script_errors(void)
{
    return job_errors(&last_script);
}

const char *first_line(const char *text)
{
    return textf("%.*s", (int)strcspn(text, "\n"), text);
}

json_t *parsed(const char *text)
{
    json_t *value = json_loads(text, 0, NULL);

    ck_assert_msg(value, "not JSON: %.2000s", text);
    return keep_json(value);
}

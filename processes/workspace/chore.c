/* The child writes one line of JSON, {answer} or {error}, and then any bytes. */
#include "processes/workspace/chore.h"

#include "engine/base/file.h"
#include "engine/base/subprocess.h"
#include "engine/engine.h"

#include <sys/queue.h>
#include <unistd.h>

enum { CHORES_MAX = 256, ANSWER_MAX_BYTES = 48 * MIB };

struct chore {
    LIST_ENTRY(chore) link;
    struct chores *owner;
    struct subprocess *subprocess;
    chore_fn *done;
    void *arg;
};

struct chores {
    LIST_HEAD(, chore) running;
    size_t count;
};

struct chores *chores_new(void)
{
    return NEW(struct chores);
}

static json_t *error_to_json(const struct error *err)
{
    json_t *shown = json_pack("{si so}", "code", (int)err->code, "message", json_text(err->message));

    if (err->field_count > 0) {
        json_put(shown, "field", json_text(err->fields[0].field));
        json_put(shown, "fault", json_text(err->fields[0].message));
    }
    return shown;
}

static void error_from_json(const json_t *shown, struct error *err)
{
    if (json_get(shown, "field"))
        error_add_field(err, json_get_text(shown, "field"), "%s", json_get_text(shown, "fault"));
    else
        error_set(err, (enum error_code)json_get_integer(shown, "code"), "%s", json_get_text(shown, "message"));
}

static int run_job(void *arg)
{
    struct chore_options *options = arg;
    struct error err = {0};
    json_t *answer = options->job(&options->site, &err);
    AUTO_JSON *reply = json_pack("{so}", answer ? "answer" : "error", answer ? answer : error_to_json(&err));
    AUTO_BUFFER out = {0};

    json_write(&out, reply);
    buffer_add_char(&out, '\n');
    return fd_write_all(STDOUT_FILENO, out.data, out.length) &&
                   fd_write_all(STDOUT_FILENO, options->site.bytes.data, options->site.bytes.length)
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static void finish(struct chore *chore, json_t *answer, struct buffer *bytes, const struct error *err)
{
    chore_fn *done = chore->done;
    void *arg = chore->arg;

    chore_cancel(chore);
    done(arg, answer, bytes, answer ? NULL : err);
}

static void on_exited(void *arg, struct subprocess_result *result)
{
    struct chore *chore = arg;
    const char *output = buffer_text(&result->output);
    size_t length = strcspn(output, "\n");
    struct error err = {0};
    AUTO_JSON *reply = result->exit_code == 0 && output[length] ? json_read(output, length, &err) : NULL;

    chore->subprocess = NULL;
    if (!reply)
        error_set(&err, ERROR_OUTCOME_UNKNOWN, "the work on the workspace's files %s. %.300s",
                  result->timed_out ? "took too long" : "was cut short", buffer_text(&result->errors));
    else if (json_get(reply, "error"))
        error_from_json(json_get(reply, "error"), &err);
    else
        buffer_drop_front(&result->output, length + 1);
    finish(chore, json_get(reply, "answer"), &result->output, &err);
}

struct chore *chore_start(const struct chore_options *options, chore_fn *done, void *arg, struct error *err)
{
    const struct workspaces *workspaces = options->site.workspaces;
    const struct workspace *workspace = options->site.workspace;
    struct chores *chores = workspaces->chores;
    struct chore_options copy = *options;
    struct subprocess_options child = {.argv = STRINGS("a workspace's file tool"),
                                       .function = run_job,
                                       .function_arg = &copy,
                                       .directory = "/",
                                       .timeout_ms = options->timeout_ms,
                                       .output_limit = ANSWER_MAX_BYTES,
                                       .switch_user = workspace && geteuid() == 0,
                                       .uid = workspace ? workspace->uid : 0,
                                       .gid = workspace ? workspace->gid : 0};

    if (!chores || (chores->count >= CHORES_MAX && !options->accepted)) {
        error_set(err, ERROR_OVERLOADED, "too many file operations are under way; try again");
        return NULL;
    }
    struct chore *chore = NEW(struct chore);
    *chore = (struct chore){.owner = chores, .done = done, .arg = arg};
    LIST_INSERT_HEAD(&chores->running, chore, link);
    chores->count++;
    chore->subprocess = subprocess_start(engine_base(workspaces->engine), &child, on_exited, chore, err);
    if (chore->subprocess)
        return chore;
    chore_cancel(chore);
    return NULL;
}

void chore_cancel(struct chore *chore)
{
    if (!chore)
        return;
    subprocess_cancel(chore->subprocess);
    LIST_REMOVE(chore, link);
    chore->owner->count--;
    free(chore);
}

void chores_free(struct chores *chores)
{
    struct error err = {0};

    error_set(&err, ERROR_NODE_UNAVAILABLE, "the server is stopping; try again once it is back");
    for (struct chore *chore = chores ? LIST_FIRST(&chores->running) : NULL, *next = NULL; chore; chore = next) {
        next = LIST_NEXT(chore, link);
        finish(chore, NULL, NULL, &err);
    }
    free(chores);
}

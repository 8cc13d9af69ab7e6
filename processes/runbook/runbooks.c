/* Normal path: `configure` reads the files; `start` loads the stored revisions; then, and at each
 * reload, the inventory is taken, stored and served. Failures: a reload that cannot be stored changes
 * nothing, and is tried again until it is, or until a newer one replaces it. */
#include "processes/runbook/runbooks.h"

#include "engine/base/clock.h"
#include "engine/base/log.h"
#include "engine/base/loop.h"
#include "engine/engine.h"
#include "processes/runbook/folders.h"
#include "processes/runbook/inventory.h"
#include "processes/runbook/library.h"

struct runbooks {
    struct extension *extension;
    struct workspaces *workspaces;
    json_t *files;
    json_t *disabled;

    struct library *library;
    struct timer *refresh; /* NULL unless it has started, and not stopped */
    json_t *items;         /* the report */
    json_t *next_items;    /* the report to be, while its revisions are being stored */
    bool complained;
};

static json_t *take_inventory(const struct runbooks *runbooks, json_t **sources)
{
    const struct workspaces *workspaces = runbooks->workspaces;
    AUTO_FREE const char **names = xcalloc(workspaces->count + 1, sizeof(char *));
    AUTO_JSON *last_good = runbooks->library ? library_last_good(runbooks->library) : NULL;

    for (size_t i = 0; i < workspaces->count; i++)
        names[i] = workspaces->items[i].name;
    return inventory_take(&(struct inventory_input){.files = runbooks->files,
                                                    .last_good = last_good,
                                                    .disabled = runbooks->disabled,
                                                    .workspaces = names,
                                                    .access = runbooks->extension->settings->access},
                          sources);
}

static bool is_at_fault(const json_t *item)
{
    return json_get(item, "reason") && !text_equal(json_get_text(item, "reason"), "disabled");
}

json_t *runbooks_problems(const void *state)
{
    AUTO_JSON *sources = NULL;
    AUTO_JSON *items = take_inventory(state, &sources);
    json_t *problems = json_array();
    const json_t *item = NULL;
    size_t index = 0;

    json_array_foreach (items, index, item)
        if (is_at_fault(item))
            json_push(problems, json_incref(json_get(item, "detail")));
    return problems;
}

static json_t *report(void *arg, const struct actor *actor, struct error *err)
{
    const struct runbooks *runbooks = arg;
    json_t *items = json_array();
    json_t *item = NULL;
    size_t index = 0;

    (void)err;
    json_array_foreach (runbooks->items, index, item)
        if (workspace_may_read(workspaces_find(runbooks->workspaces, json_get_text(item, "workspace")), actor))
            json_push(items, json_incref(item));
    return items;
}

static void log_inventory(const struct runbooks *runbooks)
{
    const json_t *item = NULL;
    size_t index = 0;
    size_t in_effect = 0;

    json_array_foreach (runbooks->items, index, item) {
        bool served = json_get_boolean(item, "inEffect");

        in_effect += served;
        if (is_at_fault(item))
            log_warning("%s%s", json_get_text(item, "detail"),
                        served ? " (its last good revision stays in service)" : "");
    }
    log_info("runbooks in effect: %zu of %zu", in_effect, json_array_size(runbooks->items));
    json_array_foreach (runbooks->disabled, index, item) {
        bool found = false;

        for (size_t i = 0; i < json_array_size(runbooks->items); i++)
            found = found || json_equal(json_get(json_array_get(runbooks->items, i), "id"), item);
        if (!found)
            log_warning("extensions.runbooks.disabled lists '%s', but no file has that id", json_string_value(item));
    }
}

static void end_serving(struct runbooks *runbooks, bool served)
{
    AUTO_JSON *items = runbooks->next_items;

    runbooks->next_items = NULL;
    if (!served)
        return;
    json_decref(runbooks->items);
    runbooks->items = json_incref(items);
    log_inventory(runbooks);
}

static void serve(struct runbooks *runbooks, library_fn *done)
{
    AUTO_JSON *sources = NULL;

    runbooks->next_items = take_inventory(runbooks, &sources);
    library_serve(runbooks->library, sources, done, runbooks);
}

static void on_refreshed(void *arg, const struct error *failure)
{
    struct runbooks *runbooks = arg;

    end_serving(runbooks, !failure);
    if (failure && !runbooks->complained)
        log_warning("the reloaded runbooks are not in service yet: %s", failure->message);
    runbooks->complained = failure != NULL;
    if (failure && runbooks->refresh)
        timer_set(runbooks->refresh, SECOND_MS);
}

static void refresh(void *arg)
{
    struct runbooks *runbooks = arg;

    if (runbooks->next_items)
        timer_set(runbooks->refresh, 20);
    else if (library_is_full(runbooks->library))
        log_error("the runbooks were not reloaded: too many revisions are held; a restart drops the unused ones");
    else
        serve(runbooks, on_refreshed);
}

static void on_started(void *arg, const struct error *failure)
{
    struct runbooks *runbooks = arg;
    struct engine *engine = runbooks->extension->engine;

    end_serving(runbooks, !failure);
    if (!failure) {
        runbooks->refresh = timer_new(engine_base(engine), refresh, runbooks);
        engine_add_report(engine, "runbooks", report, runbooks);
    }
    extension_done(runbooks->extension, failure);
}

static void on_loaded(void *arg, const struct error *failure)
{
    if (failure)
        on_started(arg, failure);
    else
        serve(arg, on_started);
}

static void start(struct extension *extension)
{
    struct runbooks *runbooks = extension->state;

    runbooks->library = library_new(extension->engine, runbooks->workspaces);
    library_load(runbooks->library, on_loaded, runbooks);
}

static void stop(struct extension *extension)
{
    struct runbooks *runbooks = extension->state;

    timer_free(runbooks->refresh);
    runbooks->refresh = NULL;
    extension_done(extension, NULL);
}

static void reload(struct extension *extension, void *state)
{
    struct runbooks *runbooks = extension->state;
    const struct runbooks *fresh = state;

    json_decref(runbooks->files);
    json_decref(runbooks->disabled);
    runbooks->files = json_incref(fresh->files);
    runbooks->disabled = json_incref(fresh->disabled);
    if (runbooks->refresh)
        refresh(runbooks);
}

static void free_state(void *state)
{
    struct runbooks *runbooks = state;

    timer_free(runbooks->refresh);
    library_free(runbooks->library);
    json_decref(runbooks->files);
    json_decref(runbooks->disabled);
    json_decref(runbooks->items);
    json_decref(runbooks->next_items);
    free(runbooks);
}

static void *configure(struct extension *extension, const struct config_node *section, struct error *err)
{
    struct runbooks *runbooks = NEW(struct runbooks);

    runbooks->extension = extension;
    runbooks->workspaces = extension_find(extension, WORKSPACES_EXTENSION);
    if (!runbooks->workspaces)
        config_fail(section, err,
                    "runbooks run in workspaces; add " WORKSPACES_EXTENSION " to extension_loading.sources");
    else if (config_map(section, STRINGS("paths", "disabled"), err) &&
             config_texts(config_get(section, "disabled"), &runbooks->disabled, err))
        runbooks->files =
            folders_read(config_get(section, "paths"), extension->settings->config_path, runbooks->workspaces, err);
    if (runbooks->files)
        return runbooks;
    free_state(runbooks);
    return NULL;
}

const struct extension_def runbooks_extension = {
    .name = "runbooks", .configure = configure, .start = start, .stop = stop, .reload = reload, .free = free_state};

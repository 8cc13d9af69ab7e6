/* Each file offers a spec: its own, or after a fault its last good one, or after another fault none.
 * Linking repeats until a pass finds no fault, so all that stays in effect can run to its end. */
#include "processes/runbook/inventory.h"

#include "engine/base/table.h"
#include "processes/runbook/inputs.h"
#include "processes/runbook/spec.h"

/* An approval shows every command, children's included, and a person must be able to read it. */
#define SHOWN_MAX_BYTES (256 * KIB)

struct entry {
    const json_t *file;
    const char *path;
    json_t *spec;
    json_t *last_good;
    bool fell_back;
    const char *reason; /* the first fault */
    char *detail;

    bool at_fault; /* in this pass */
    size_t visit;
    int height;
    char revision[REVISION_SIZE];
};

struct inventory {
    const struct inventory_input *input;
    struct entry *entries;
    size_t count;
    struct table by_id;
    size_t visit;
};

json_t *inventory_refused_file(const char *path, const char *cause)
{
    return json_pack("{so so}", "path", json_text(path), "fault", json_textf("%s:1: %s", path, cause));
}

json_t *inventory_file(const char *path, const char *bytes, size_t length)
{
    AUTO(spec_file_clear) struct spec_file parsed = {0};
    struct error err = {0};
    bool valid = spec_parse(path, bytes, length, &parsed, &err);

    return json_pack("{so sO? sO sO so}", "path", json_text(path), "spec", parsed.spec, "heading", parsed.heading,
                     "lines", parsed.lines, "fault", json_text(valid ? NULL : err.message));
}

void revision_of(const json_t *spec, const json_t *pins, char out[REVISION_SIZE])
{
    AUTO_JSON *source = json_pack("[OO]", spec, pins);
    AUTO_FREE char *text = xcheck(json_dumps(source, JSON_COMPACT | JSON_SORT_KEYS));
    char digest[DIGEST_SIZE];

    digest_bytes(text, strlen(text), digest);
    text_copy(out, REVISION_SIZE, digest);
}

static const char *id_of(const struct entry *entry)
{
    return json_get_text(entry->spec ? entry->spec : json_get(entry->file, "heading"), "id");
}

/* `landmark` is a key of the file's `lines`. Returns false. */
static bool blame(struct entry *entry, const char *reason, const char *landmark, const char *format, ...) PRINTF(4, 5);
static bool blame(struct entry *entry, const char *reason, const char *landmark, const char *format, ...)
{
    va_list arguments;

    entry->at_fault = true;
    if (entry->reason)
        return false;
    va_start(arguments, format);
    AUTO_FREE char *cause = xvasprintf(format, arguments);
    va_end(arguments);
    int line = (int)json_get_integer(json_get(entry->file, "lines"), landmark);
    entry->reason = reason;
    entry->detail = xasprintf("%s:%d: %s", entry->path, line ? line : 1, cause);
    return false;
}

static bool blame_unknown(struct entry *entry, const char *reason, const char *landmark, const char *what,
                          const char *name, const char *const *known)
{
    struct error err = {0};

    config_fail_unknown(NULL, what, name, known, &err);
    return blame(entry, reason, landmark, "%s", err.message);
}

static bool check_preapproved(const struct access *access, struct entry *entry)
{
    const json_t *names = json_get(entry->spec, "preapproved");
    AUTO_FREE const char **actors = xcalloc(access_count(access) + 1, sizeof(char *));

    for (size_t i = 0; i < access_count(access); i++)
        actors[i] = access_at(access, i)->name;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));

        if (text_index(actors, name) < 0)
            return blame_unknown(entry, "invalid", "preapproved", "actor", name, actors);
    }
    return true;
}

static bool check_surroundings(const struct inventory_input *input, struct entry *entry)
{
    const char *workspace = json_get_text(entry->spec, "workspace");

    if (json_has_text(input->disabled, id_of(entry)))
        return blame(entry, "disabled", "id", "extensions.runbooks.disabled lists '%s'", id_of(entry));
    if (text_index(STRINGS("local_shell_process", "hosted_workspace_process"), id_of(entry)) >= 0)
        return blame(entry, "same_id", "id", "'%s' is the id of a built-in definition", id_of(entry));
    if (text_index(input->workspaces, workspace) < 0)
        return blame_unknown(entry, "no_such_workspace", "workspace", "workspace", workspace, input->workspaces);
    return check_preapproved(input->access, entry);
}

static void fall_back(const struct inventory_input *input, struct entry *entry)
{
    entry->spec = entry->fell_back || text_equal(entry->reason, "disabled") ? NULL : entry->last_good;
    entry->fell_back = true;
    if (entry->spec && !check_surroundings(input, entry))
        entry->spec = NULL;
    entry->at_fault = false;
}

static void open_entry(const struct inventory_input *input, const json_t *file, struct entry *entry)
{
    *entry = (struct entry){.file = file, .path = json_get_text(file, "path"), .spec = json_get(file, "spec")};
    entry->last_good = json_get(input->last_good, entry->path);

    bool disabled = id_of(entry) && json_has_text(input->disabled, id_of(entry));
    if (!entry->spec && !disabled) {
        entry->reason = "invalid";
        entry->detail = xstrdup(json_get_text(file, "fault"));
    }
    if (entry->reason || !check_surroundings(input, entry))
        fall_back(input, entry);
}

/* The file that has an id in service keeps it, so that a stray copy cannot take its place. */
static void assign_ids(struct inventory *inventory)
{
    table_clear(&inventory->by_id, NULL);
    for (size_t i = 0; i < 2 * inventory->count; i++) {
        struct entry *entry = &inventory->entries[i % inventory->count];
        bool may_claim = i >= inventory->count || text_equal(json_get_text(entry->last_good, "id"), id_of(entry));

        if (entry->spec && may_claim && !table_get(&inventory->by_id, id_of(entry)))
            table_put(&inventory->by_id, id_of(entry), entry);
        entry->height = 0;
    }
}

static bool is_in_effect(const struct inventory *inventory, const struct entry *entry)
{
    return entry->spec && table_get(&inventory->by_id, id_of(entry)) == entry;
}

/* NULL for a turn of another kind too. */
static struct entry *child_of(const struct inventory *inventory, const json_t *turn)
{
    return spec_turn_kind(turn) == KIND_RUNBOOK ? table_get(&inventory->by_id, json_get_text(turn, "text")) : NULL;
}

static bool blame_missing_child(const struct inventory *inventory, struct entry *entry, const char *landmark,
                                const char *id)
{
    AUTO_FREE const char **known = xcalloc(inventory->count + 1, sizeof(char *));
    size_t count = 0;

    for (size_t i = 0; i < inventory->count; i++) {
        const struct entry *other = &inventory->entries[i];

        if (text_equal(id_of(other), id))
            return blame(entry, "invalid", landmark, "it includes the runbook '%s', which is not in effect (see %s)",
                         id, other->path);
        if (is_in_effect(inventory, other))
            known[count++] = id_of(other);
    }
    return blame_unknown(entry, "invalid", landmark, "runbook", id, known);
}

/* Constants are checked now. Values that are passed on are checked when the child starts. */
static bool check_argument(const json_t *input, const json_t *argument, struct error *err)
{
    struct field form[] = {input_field(input), {0}};
    AUTO_JSON *given = json_pack("{sO*}", form[0].name, json_get(argument, "value"));
    AUTO_JSON *values = form_read(form, given, err);

    free((void *)form[0].choices);
    return values || json_get(argument, "from");
}

static bool check_arguments(struct entry *entry, const char *landmark, const json_t *turn, const struct entry *child)
{
    const json_t *inputs = json_get(child->spec, "inputs");
    const char *name = NULL;
    const json_t *item = NULL;
    size_t index = 0;
    struct error err = {0};

    json_object_foreach (json_get(turn, "with"), name, item)
        if (!spec_find(inputs, name))
            return blame(entry, "invalid", landmark, "the runbook '%s' has no input '%s'", id_of(child), name);
    json_array_foreach (inputs, index, item)
        if (!check_argument(item, json_get(json_get(turn, "with"), json_get_text(item, "name")), &err))
            return blame(entry, "invalid", landmark, "in `with` for the runbook '%s', %s", id_of(child), err.message);
    return true;
}

/* What a walk over the runbooks below `root` finds. */
struct survey {
    const struct entry *root;
    const struct entry *closes_cycle;
    const struct entry *elsewhere; /* one in another workspace */
    size_t shown_bytes;
};

static void survey_from(struct inventory *inventory, struct entry *entry, struct survey *survey)
{
    const json_t *turn = NULL;
    size_t index = 0;

    if (entry->visit == inventory->visit)
        return;
    entry->visit = inventory->visit;
    if (!json_equal(json_get(entry->spec, "workspace"), json_get(survey->root->spec, "workspace")))
        survey->elsewhere = entry;
    survey->shown_bytes += json_dumpb(entry->spec, NULL, 0, JSON_COMPACT);
    json_array_foreach (json_get(entry->spec, "turns"), index, turn) {
        struct entry *child = child_of(inventory, turn);

        if (child == survey->root)
            survey->closes_cycle = entry;
        else if (child)
            survey_from(inventory, child, survey);
    }
}

static bool check_child(struct inventory *inventory, struct entry *entry, const json_t *turn, struct survey *survey)
{
    AUTO_FREE char *landmark = xasprintf("turns.%s", json_get_text(turn, "name"));
    struct entry *child = child_of(inventory, turn);

    if (!child)
        return blame_missing_child(inventory, entry, landmark, json_get_text(turn, "text"));
    if (child == entry)
        return blame(entry, "invalid", landmark, "the runbook '%s' includes itself", id_of(entry));
    survey_from(inventory, child, survey);
    if (survey->closes_cycle)
        return blame(entry, "invalid", landmark, "the runbook '%s' includes itself, through '%s'", id_of(entry),
                     id_of(survey->closes_cycle));
    /* Holding one fence while waiting for another is what a deadlock is made of. */
    if (survey->elsewhere && json_get_boolean(entry->spec, "exclusive"))
        return blame(entry, "invalid", landmark,
                     "an exclusive runbook cannot include '%s' of the workspace '%s', since two such could wait for "
                     "each other for ever; include both from a runbook that is not exclusive",
                     id_of(survey->elsewhere), json_get_text(survey->elsewhere->spec, "workspace"));
    return check_arguments(entry, landmark, turn, child);
}

static void check_links(struct inventory *inventory, struct entry *entry)
{
    struct survey survey = {.root = entry, .shown_bytes = json_dumpb(entry->spec, NULL, 0, JSON_COMPACT)};
    const json_t *turn = NULL;
    size_t index = 0;

    inventory->visit++;
    json_array_foreach (json_get(entry->spec, "turns"), index, turn)
        if (spec_turn_kind(turn) == KIND_RUNBOOK && !check_child(inventory, entry, turn, &survey))
            return;
    if (survey.shown_bytes > SHOWN_MAX_BYTES)
        blame(entry, "invalid", "id",
              "with its children it holds over %zu KiB, more than an approval can show; move long scripts into files",
              SHOWN_MAX_BYTES / KIB);
}

/* There must be no cycle. */
static int measure_height(const struct inventory *inventory, struct entry *entry)
{
    const json_t *turn = NULL;
    size_t index = 0;

    if (entry->height)
        return entry->height;
    entry->height = 1;
    json_array_foreach (json_get(entry->spec, "turns"), index, turn) {
        struct entry *child = child_of(inventory, turn);

        if (child && measure_height(inventory, child) >= entry->height)
            entry->height = child->height + 1;
    }
    return entry->height;
}

static void check_height(struct inventory *inventory, struct entry *entry)
{
    if (measure_height(inventory, entry) > NESTING_MAX)
        blame(entry, "invalid", "id", "its children nest more than %d deep", NESTING_MAX);
}

static bool passes(struct inventory *inventory, void (*check)(struct inventory *inventory, struct entry *entry))
{
    bool clean = true;

    assign_ids(inventory);
    for (size_t i = 0; i < inventory->count; i++)
        if (is_in_effect(inventory, &inventory->entries[i]))
            check(inventory, &inventory->entries[i]);
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->entries[i].at_fault) {
            fall_back(inventory->input, &inventory->entries[i]);
            clean = false;
        }
    }
    return clean;
}

static void pin(const struct inventory *inventory, struct entry *entry, json_t *sources)
{
    const json_t *turn = NULL;
    size_t index = 0;

    if (entry->revision[0])
        return;
    json_t *pins = json_object();
    json_array_foreach (json_get(entry->spec, "turns"), index, turn) {
        struct entry *child = child_of(inventory, turn);

        if (child) {
            pin(inventory, child, sources);
            json_put(pins, id_of(child), json_text(child->revision));
        }
    }
    revision_of(entry->spec, pins, entry->revision);
    json_push(sources, json_pack("{ss sO so}", "path", entry->path, "spec", entry->spec, "pins", pins));
}

static json_t *report_item(const struct entry *entry)
{
    const json_t *heading = entry->spec ? entry->spec : json_get(entry->file, "heading");
    /* A file that is served as it stands was only caught up in another's fault. */
    bool sound = entry->revision[0] && json_equal(entry->spec, json_get(entry->file, "spec"));
    const char *detail = sound ? NULL : entry->detail;
    long line =
        detail && text_starts_with(detail, entry->path) ? strtol(detail + strlen(entry->path) + 1, NULL, 10) : 0;
    json_t *item = json_object();

    json_put(item, "path", json_text(entry->path));
    for (const char *const *key = STRINGS("id", "title", "workspace"); *key; key++)
        json_put(item, *key, json_incref(json_get(heading, *key)));
    json_put(item, "inEffect", json_boolean(entry->revision[0]));
    json_put(item, "revision", json_text_or_null(entry->revision));
    json_put(item, "reason", json_text(sound ? NULL : entry->reason));
    json_put(item, "detail", json_text(detail));
    json_put(item, "line", line ? json_integer(line) : NULL);
    return item;
}

json_t *inventory_take(const struct inventory_input *input, json_t **sources)
{
    struct inventory inventory = {.input = input, .count = json_array_size(input->files)};
    json_t *items = json_array();

    inventory.entries = xcalloc(inventory.count + 1, sizeof(struct entry));
    for (size_t i = 0; i < inventory.count; i++)
        open_entry(input, json_array_get(input->files, i), &inventory.entries[i]);
    for (bool settled = false; !settled;)
        settled = passes(&inventory, check_links) && passes(&inventory, check_height);

    *sources = json_array();
    for (size_t i = 0; i < inventory.count; i++) {
        struct entry *entry = &inventory.entries[i];
        const struct entry *holder = entry->spec ? table_get(&inventory.by_id, id_of(entry)) : NULL;

        if (holder == entry)
            pin(&inventory, entry, *sources);
        else if (holder)
            blame(entry, "same_id", "id", "%s has the same id, '%s'", holder->path, id_of(entry));
        json_push(items, report_item(entry));
        free(entry->detail);
    }
    table_clear(&inventory.by_id, NULL);
    free(inventory.entries);
    return items;
}

/* Around the file's own turns, the graph is:
 *
 *   open_runbook      opened → start · needs_approval → await_approval
 *   await_approval    allow → start, or the turn to retry · deny · cancelled · expired → halted
 *   hold_workspace    held → the first turn             (it is the start of an exclusive runbook)
 *   recovery_blocked  resolve → the command's `unknown`, or halted
 *   halted            takes no edge */
#include "processes/runbook/revision.h"

#include "processes/command/command.h"
#include "processes/runbook/inputs.h"
#include "processes/runbook/rules.h"
#include "processes/runbook/turns.h"

enum { EDGES_MAX = 8, ADDED_TURNS_MAX = 5 };

static const struct query_def queries[] = {COMMAND_OUTPUT_QUERY, {0}};

/* Every launch takes these besides the runbook's own inputs. */
static const struct field option_fields[] = {
    COMMAND_TIMEOUT_FIELD(.hidden = true),
    {.name = "maxSteps", .type = FIELD_NUMBER, .whole = true, .min = 0, .max = INT32_MAX, .hidden = true},
};

static void *keep(struct revision *revision, void *block)
{
    revision->blocks = xrealloc(revision->blocks, (revision->block_count + 1) * sizeof(void *));
    return revision->blocks[revision->block_count++] = block;
}

static const char **new_targets(struct revision *revision, size_t capacity)
{
    return keep(revision, xcalloc(capacity + 1, sizeof(char *)));
}

static void add_target(const char **targets, const char *name)
{
    size_t index = 0;

    while (targets[index] && !text_equal(targets[index], name))
        index++;
    targets[index] = name;
}

/* A copy of a model turn whose edges can be added to. */
static struct edge_def *copy_turn(struct revision *revision, const struct turn_def *model, struct turn_def *turn)
{
    struct edge_def *edges = keep(revision, xcalloc(EDGES_MAX + 1, sizeof(struct edge_def)));

    for (size_t i = 0; model->edges && model->edges[i].on; i++)
        edges[i] = model->edges[i];
    *turn = *model;
    turn->edges = edges;
    return edges;
}

static void set_edge(struct edge_def *edges, const char *on, const char *const *targets)
{
    while (edges->on && !text_equal(edges->on, on))
        edges++;
    edges->on = on;
    edges->to = targets;
}

static void set_plain_edge(struct revision *revision, struct edge_def *edges, const char *on, const char *target)
{
    const char **targets = new_targets(revision, 1);

    targets[0] = target;
    set_edge(edges, on, targets);
}

static void compile_turn(struct revision *revision, const json_t *spec, struct turn_def *turn)
{
    struct edge_def *edges = copy_turn(revision, model_turns[spec_turn_kind(spec)], turn);
    const char *outcome = NULL;
    const json_t *target = NULL;

    turn->name = json_get_text(spec, "name");
    turn->context = spec;
    json_object_foreach (json_get(spec, "next"), outcome, target)
        set_plain_edge(revision, edges, outcome, json_string_value(target));
    if (spec_turn_kind(spec) == KIND_ASK) {
        struct field *form = keep(revision, xcalloc(2, sizeof(struct field)));

        form[0] = edges[0].form[0];
        form[0].pattern = json_get_text(spec, "pattern");
        edges[0].form = form;
    }
}

static const struct turn_def *compile_turns(struct revision *revision)
{
    const json_t *specs = json_get(revision->spec, "turns");
    size_t count = json_array_size(specs);
    struct turn_def *turns = keep(revision, xcalloc(count + ADDED_TURNS_MAX + 1, sizeof(struct turn_def)));
    struct turn_def *next = turns;
    const char **approved = new_targets(revision, count + 1);
    const char **resolved = new_targets(revision, count + 2);
    const char *first = json_get_text(revision->spec, "start");
    bool exclusive = json_get_boolean(revision->spec, "exclusive");

    approved[0] = exclusive ? HOLD_NAME : first;
    set_plain_edge(revision, copy_turn(revision, &model_open, next++), "opened", approved[0]);
    set_edge(copy_turn(revision, &model_approval, next++), "allow", approved);
    if (exclusive)
        set_plain_edge(revision, copy_turn(revision, &model_hold, next++), "held", first);
    for (size_t i = 0; i < count; i++) {
        const json_t *spec = json_array_get(specs, i);
        const char *unknown = json_get_text(json_get(spec, "next"), "unknown");

        compile_turn(revision, spec, next++);
        if (spec_turn_runs_commands(spec))
            add_target(approved, json_get_text(spec, "name"));
        if (spec_turn_kind(spec) == KIND_RUN)
            add_target(resolved, unknown ? unknown : HALTED_NAME);
    }
    if (resolved[0]) {
        add_target(resolved, HALTED_NAME);
        set_edge(copy_turn(revision, &model_blocked, next++), "resolve", resolved);
    }
    *next = model_halted;
    return turns;
}

static const struct field *compile_form(struct revision *revision)
{
    const json_t *inputs = json_get(revision->spec, "inputs");
    size_t count = json_array_size(inputs);
    struct field *form = keep(revision, xcalloc(count + COUNT_OF(option_fields) + 1, sizeof(struct field)));

    for (size_t i = 0; i < count; i++) {
        form[i] = input_field(json_array_get(inputs, i));
        keep(revision, (void *)form[i].choices);
    }
    memcpy(&form[count], option_fields, sizeof(option_fields));
    return form;
}

static bool find_children(struct revision *revision, const struct table *known, struct error *err)
{
    const json_t *turn = NULL;
    size_t index = 0;

    json_array_foreach (json_get(revision->spec, "turns"), index, turn) {
        if (spec_turn_kind(turn) != KIND_RUNBOOK)
            continue;
        const char *id = json_get_text(turn, "text");
        AUTO_FREE char *key = revision_key(id, json_get_text(revision->pins, id));
        if (!table_get(known, key))
            return error_set(err, ERROR_DAMAGED, "its child %s is missing", key);
        table_put(&revision->children, id, table_get(known, key));
    }
    return true;
}

struct revision *revision_compile(json_t *spec, json_t *pins, const struct table *known, struct error *err)
{
    struct revision *revision = NEW(struct revision);

    revision->spec = json_incref(spec);
    revision->pins = json_incref(pins);
    revision_of(spec, pins, revision->name);
    revision->definition = (struct definition){.id = json_get_text(spec, "id"),
                                               .revision = revision->name,
                                               .title = json_get_text(spec, "title"),
                                               .description = json_get_text(spec, "description"),
                                               .context = revision,
                                               .form = compile_form(revision),
                                               .turns = compile_turns(revision),
                                               .queries = queries,
                                               .launch = runbook_launch,
                                               .retry = runbook_retry,
                                               .authorize = runbook_authorize,
                                               .gate = runbook_gate,
                                               .describe = runbook_describe};
    if (find_children(revision, known, err) && definition_check(&revision->definition, err))
        return revision;
    revision_free(revision);
    return NULL;
}

void revision_free(void *pointer)
{
    struct revision *revision = pointer;

    if (!revision)
        return;
    for (size_t i = 0; i < revision->block_count; i++)
        free(revision->blocks[i]);
    free(revision->blocks);
    table_clear(&revision->children, NULL);
    json_decref(revision->spec);
    json_decref(revision->pins);
    free(revision);
}

char *revision_key(const char *id, const char *name)
{
    return xasprintf("%s@%s", id, name ? name : "");
}

const struct revision *revision_from(const struct definition *definition)
{
    return definition->context;
}

const struct revision *revision_child(const struct revision *revision, const json_t *turn)
{
    return spec_turn_kind(turn) == KIND_RUNBOOK ? table_get(&revision->children, json_get_text(turn, "text")) : NULL;
}

bool revision_shares_workspace(const struct revision *revision, const struct revision *other)
{
    return json_equal(json_get(revision->spec, "workspace"), json_get(other->spec, "workspace"));
}

const struct revision **revision_family(const struct revision *revision, bool everywhere)
{
    const struct revision **family = xcalloc(2, sizeof(void *));
    struct table seen = {0};
    const json_t *turn = NULL;
    size_t index = 0;

    family[0] = revision;
    for (size_t i = 0; family[i]; i++) {
        json_array_foreach (json_get(family[i]->spec, "turns"), index, turn) {
            const struct revision *child = revision_child(family[i], turn);

            if (!child || table_get(&seen, child->name) || !(everywhere || revision_shares_workspace(revision, child)))
                continue;
            table_put(&seen, child->name, (void *)child);
            family = xrealloc(family, (seen.count + 2) * sizeof(void *));
            family[seen.count] = child;
            family[seen.count + 1] = NULL;
        }
    }
    table_clear(&seen, NULL);
    return family;
}

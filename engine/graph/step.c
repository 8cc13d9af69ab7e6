#include "engine/graph/step.h"

void step_take(struct step *step, const char *outcome)
{
    step->edge = turn_def_edge(step->turn_def, outcome);
    bool leads_on = step->edge && step->edge->to[0];

    if (!leads_on && step->turn->stop_reason != STOP_ABORT) {
        step_fail(step, "%s ended with '%s', and the graph does not say what follows", step->turn->name, outcome);
        return;
    }
    step->verdict = VERDICT_TAKE;
    step->target = leads_on ? step->edge->to[0] : COMPLETED;
}

void step_route(struct step *step, const char *target)
{
    const struct turn_def *turn = definition_turn(step->definition, target);
    int index = step->edge ? text_index(step->edge->to, target) : -1;

    if (step->verdict != VERDICT_TAKE)
        return;
    if (index >= 0)
        step->target = step->edge->to[index];
    else if (!step->edge && turn)
        step->target = turn->name;
    else
        step_fail(step, "%s has no such edge to %s", step->turn->name, target);
}

void step_pass(struct step *step, json_t *input)
{
    json_decref(step->next_input);
    step->next_input = input;
}

static void give_up(struct step *step, enum verdict verdict, const char *format, va_list arguments) PRINTF(3, 0);
static void give_up(struct step *step, enum verdict verdict, const char *format, va_list arguments)
{
    AUTO_FREE char *message = xvasprintf(format, arguments);

    step->verdict = verdict;
    step_set_detail(step, "error", json_text(message));
}

void step_fail(struct step *step, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    give_up(step, VERDICT_FAIL, format, arguments);
    va_end(arguments);
}

void step_abandon(struct step *step, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    give_up(step, VERDICT_ABANDON, format, arguments);
    va_end(arguments);
}

void step_set_param(struct step *step, const char *key, json_t *value)
{
    json_put_copy(&step->process->params, key, value);
}

void step_set_state(struct step *step, const char *key, json_t *value)
{
    json_put_copy(&step->process->state, key, value);
}

void step_set_memo(struct step *step, const char *key, json_t *value)
{
    json_put_copy(&step->process->memo, key, value);
}

void step_set_detail(struct step *step, const char *key, json_t *value)
{
    json_put_copy(&step->turn->detail, key, value);
}

void step_set_turn_memo(struct step *step, const char *key, json_t *value)
{
    json_put_copy(&step->turn->memo, key, value);
}

void step_suggest_title(struct step *step, const char *text)
{
    enum { SHOWN_BYTES = 120 };

    if (step->process->title[0] || text_is_blank(text))
        return;
    text += strspn(text, " \t\r\n");
    size_t length = utf8_prefix_length(text, strcspn(text, "\r\n"), SHOWN_BYTES);
    AUTO_FREE char *title = xasprintf("%.*s%s", (int)length, text, text_is_blank(text + length) ? "" : "…");
    TEXT_COPY(step->process->title, title);
}

void step_note_recovery(struct step *step, const char *evidence, const char *done)
{
    json_put_copy(&step->turn->recovery, "evidence", json_text(evidence));
    json_put_copy(&step->turn->recovery, "done", json_text(done));
}

void step_set_timer(struct step *step, int64_t at_ms)
{
    step->process->timer_ms = at_ms;
}

void step_claim_fence(struct step *step, const char *fence, unsigned flags)
{
    struct claim *claim = &step->process->claims[CLAIM_FENCE];

    if (claim->fence[0])
        return;
    *claim = (struct claim){
        .exclusive = flags & CLAIM_EXCLUSIVE, .until_end = flags & CLAIM_UNTIL_END, .ticket = step->event->next_ticket};
    TEXT_COPY(claim->fence, fence);
}

void step_launch_child(struct step *step, const struct definition *definition, json_t *input)
{
    struct child_launch *child = &step->change->child;

    id_next(&step->ids, "prc", child->process_id);
    child->definition = definition;
    json_decref(child->input);
    child->input = input;
    step_set_detail(step, "childId", json_text(child->process_id));
}

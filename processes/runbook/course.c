#include "processes/runbook/course.h"

#include "engine/base/clock.h"
#include "processes/runbook/rules.h"

#define STALE_AFTER_MS (15 * MINUTE_MS)

const json_t *course_turn(const struct step *step)
{
    return step->turn_def->context;
}

const char *course_next(const json_t *turn, const char *outcome)
{
    return json_get_text(json_get(turn, "next"), outcome);
}

void course_take(struct step *step, const char *outcome, const char *why)
{
    if (course_next(course_turn(step), outcome) || step->turn->stop_reason == STOP_ABORT)
        step_take(step, outcome);
    else if (why)
        step_fail(step, "%s ended with '%s' (%s), and the runbook has no `next` for that", step->turn->name, outcome,
                  why);
    else
        step_fail(step, "%s ended with '%s', and the runbook has no `next` for that", step->turn->name, outcome);
}

void course_interrupt(struct step *step)
{
    if (step->turn->stop_reason != STOP_ABORT)
        step_fail(step, "%s did not finish: %s", step->turn->name, step->cause);
}

int64_t course_count(struct step *step, const char *counter)
{
    int64_t count = json_get_integer(step->process->state, counter) + 1;

    step_set_state(step, counter, json_integer(count));
    return count;
}

bool course_begin(struct step *step)
{
    struct error err = {0};

    if (!runbook_check_steps(step->process, &err)) {
        step_fail(step, "%s was not started: %s", step->turn->name, err.message);
        return false;
    }
    course_count(step, "steps");
    if (step->event->type == EVENT_REQUEST && step->event->verb == VERB_ACT)
        step_set_state(step, "stale", json_false());
    return true;
}

void course_mark_stale(struct step *step)
{
    step_set_state(step, "stale", json_true());
}

void course_note_due(struct step *step, int64_t due_ms)
{
    if (step->event->at_ms > due_ms + STALE_AFTER_MS)
        course_mark_stale(step);
}

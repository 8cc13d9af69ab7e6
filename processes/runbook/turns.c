#include "processes/runbook/turns.h"

#include "engine/base/display.h"
#include "processes/runbook/inputs.h"
#include "processes/runbook/preview.h"
#include "processes/runbook/rules.h"
#include "processes/workspace/approval.h"
#include "processes/workspace/recovery.h"
#include "processes/workspace/run.h"

/* The targets of an action for which the file gives none. */
#define NOWHERE ((const char *const[]){NULL})

static const json_t *spec_of(const struct step *step)
{
    return step->turn_def->context;
}

static const char *next_of(const json_t *turn, const char *outcome)
{
    return json_get_text(json_get(turn, "next"), outcome);
}

/* A child ends instead of waiting in `error`, so that its parent can take `failure`. */
static void give_up(struct step *step, const char *format, ...) PRINTF(2, 3);
static void give_up(struct step *step, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    if (step->process->parent_id[0])
        step_abandon(step, "%s", message);
    else
        step_fail(step, "%s", message);
}

/* `why` may be NULL. */
static void conclude(struct step *step, const char *outcome, const char *why)
{
    if (next_of(spec_of(step), outcome) || step->turn->stop_reason == STOP_ABORT)
        step_take(step, outcome);
    else if (why)
        give_up(step, "%s ended with '%s' (%s), and the runbook has no `next` for that", step->turn->name, outcome,
                why);
    else
        give_up(step, "%s ended with '%s', and the runbook has no `next` for that", step->turn->name, outcome);
}

static void interrupt_plainly(struct step *step)
{
    if (step->turn->stop_reason != STOP_ABORT)
        give_up(step, "%s did not finish: %s", step->turn->name, step->cause);
}

static int64_t count_up(struct step *step, const char *counter)
{
    int64_t count = json_get_integer(step->process->state, counter) + 1;

    step_set_state(step, counter, json_integer(count));
    return count;
}

static bool take_step(struct step *step)
{
    struct error err = {0};

    if (!runbook_check_steps(step->process, &err)) {
        give_up(step, "%s was not started: %s", step->turn->name, err.message);
        return false;
    }
    count_up(step, "steps");
    return true;
}

static json_t *visible_text(const char *text)
{
    AUTO_BUFFER shown = {0};

    display_add_visible(&shown, text, strlen(text));
    return json_text(buffer_text(&shown));
}

/* Approval: of a launch, of a retry, and at a gate. */

/* As a part of a run order, so that a command is refused if the workspace has changed since. */
static json_t *present_terms(const struct step *step, const struct workspace *workspace)
{
    AUTO_RUN_OPTIONS options = {0};
    struct error unused = {0};
    json_t *terms = json_object();

    if (!run_options_resolve(&(struct run_layers){.workspace = workspace}, &options, &unused))
        return terms;
    AUTO_JSON *order = workspace_run_order(workspace, "", NULL, &options);
    for (const char *const *key = STRINGS("root", "sandbox", "network"); *key; key++)
        json_put(terms, *key, json_incref(json_get(order, *key)));
    const json_t *earlier = json_get(step->process->memo, "terms");
    json_put(terms, "timeoutMs", json_incref(json_get(earlier ? earlier : order, "timeoutMs")));
    return terms;
}

static void ask_approval(struct step *step, struct approval_request request, const char *first)
{
    const struct workspace *workspace = workspace_of(step->definition, step->process);
    AUTO_RUN_OPTIONS options = {0};
    struct error err = {0};

    if (!workspace_check_usable(workspaces_of(step->definition), json_get_text(step->process->params, "workspace"),
                                &err) ||
        !approval_check_answerable(step->world, workspace, step->process, request.requester, &err) ||
        !runbook_options(step, NULL, &options, &err)) {
        give_up(step, "%s", err.message);
        return;
    }
    AUTO_FREE char *preview = preview_text(step, first);
    request.command = preview;
    request.cwd = workspace->path;
    request.timeout_ms = options.timeout_ms;
    approval_ask(step, &request);
    step_set_turn_memo(step, "terms", present_terms(step, workspace));
}

static bool accept_terms(struct step *step, struct error *err)
{
    step_set_memo(step, "terms", json_incref(json_get(step->turn->memo, "terms")));
    return approval_decide(step, err);
}

static void open_runbook(struct step *step)
{
    step_take(step, step->turn->input ? "needs_approval" : "opened");
    step_pass(step, json_incref(step->turn->input));
}

/* NULL for a launch. */
static const char *retried_turn(const struct step *step)
{
    return json_get_boolean(step->turn->input, "retries") ? json_get_text(step->process->memo, "resumeAt") : NULL;
}

static void enter_approval(struct step *step)
{
    const struct definition *definition = step->definition;
    const char *retried = retried_turn(step);
    const char *start = json_get_text(revision_from(definition)->spec, "start");
    AUTO_FREE char *summary =
        retried ? xasprintf("Retry %s at %s", definition->title, retried) : xasprintf("Launch %s", definition->title);

    ask_approval(step,
                 (struct approval_request){
                     .requester = json_get_text(step->turn->input, "requester"), .summary = summary, .reason = summary},
                 retried && !text_equal(retried, HOLD_NAME) ? retried : start);
}

static bool allow_launch(struct step *step, struct error *err)
{
    if (retried_turn(step))
        step_route(step, retried_turn(step));
    return accept_terms(step, err);
}

/* A retry that is not approved leaves the process in `error`, as it found it. A launch ends. */
static void turn_down(struct step *step, const char *outcome, const char *how)
{
    bool retries = retried_turn(step) != NULL;

    step_take(step, outcome);
    step_pass(step, json_pack("{so sb}", "message", json_textf("the %s %s", retries ? "retry" : "launch", how), "ends",
                              !retries));
}

static bool deny_launch(struct step *step, struct error *err)
{
    if (!approval_decide(step, err))
        return false;
    turn_down(step, "deny", "was denied");
    return true;
}

static void expire_launch(struct step *step)
{
    turn_down(step, "expired", "was not approved in time");
}

static void cancel_launch(struct step *step)
{
    turn_down(step, "cancelled", "was cancelled before it was approved");
}

static void halt(struct step *step)
{
    const char *message = json_get_text(step->turn->input, "message");

    if (json_get_boolean(step->turn->input, "ends"))
        step_abandon(step, "%s", message);
    else
        give_up(step, "%s", message);
}

static void enter_gate(struct step *step)
{
    const char *question = json_get_text(spec_of(step), "text");

    if (take_step(step))
        ask_approval(
            step, (struct approval_request){.requester = step->process->owner, .summary = question, .reason = question},
            next_of(spec_of(step), "allow"));
}

static bool answer_gate(struct step *step, struct error *err)
{
    const char *outcome = step->event->name;

    if (!(text_equal(outcome, "allow") ? accept_terms : approval_decide)(step, err))
        return false;
    conclude(step, outcome, NULL);
    return true;
}

static void expire_gate(struct step *step)
{
    conclude(step, "expired", "nobody answered in time");
}

/* The fence of an exclusive runbook. It comes after approval, so that a mere request keeps nobody out. */

static void enter_hold(struct step *step)
{
    const char *name = json_get_text(step->process->params, "workspace");
    const struct workspace *workspace = workspace_of(step->definition, step->process);

    step_set_detail(step, "summary", json_textf("Take the workspace %s for this runbook alone", name));
    if (!workspace)
        give_up(step, "the workspace '%s' is not in the configuration", name);
    else if (json_get_boolean(step->process->memo, "covered"))
        step_take(step, "held");
    else
        step_claim_fence(step, workspace->label, CLAIM_EXCLUSIVE | CLAIM_UNTIL_END);
}

static void take_hold(struct step *step)
{
    step_take(step, "held");
}

/* Commands. */

static json_t *make_order(const struct step *step, const struct workspace *workspace, struct error *err)
{
    AUTO_RUN_OPTIONS options = {0};
    AUTO_JSON *values = runbook_values(step->process);
    AUTO_JSON *terms = json_copy(json_get(step->process->memo, "terms"));

    if (!runbook_check_command(step, err) || !runbook_options(step, spec_of(step), &options, err))
        return NULL;
    json_object_update_new(options.env, inputs_variables(values));

    json_t *order = workspace_run_order(workspace, json_get_text(spec_of(step), "text"), NULL, &options);
    json_object_del(terms, "timeoutMs");
    json_object_update(order, terms);
    return order;
}

static void end_run(struct step *step, enum run_ending ending)
{
    const json_t *result = json_get(step->turn->detail, "result");
    const json_t *code = json_get(result, "exitCode");
    const char *signal = json_get_text(result, "signal");
    AUTO_FREE char *status = code ? xasprintf("exit code %d", (int)json_integer_value(code)) : xstrdup(signal);

    if (ending == RUN_UNPROVEN) {
        step_set_memo(step, "resumeAt", json_text(step->turn->name));
        step_take(step, "unproven");
    } else if (ending == RUN_FINISHED) {
        conclude(step, code && json_integer_value(code) == 0 ? "success" : "failure", status);
    } else if (ending == RUN_ERROR) {
        conclude(step, "runner_error", json_get_text(result, "message"));
    } else {
        conclude(step, ending == RUN_TIMED_OUT ? "timeout" : "cancelled", NULL);
    }
}

static void settle_run(struct step *step)
{
    end_run(step, workspace_run_settle(step));
}

static void interrupt_run(struct step *step)
{
    end_run(step, workspace_run_interrupt(step));
}

static void enter_run(struct step *step)
{
    struct error err = {0};

    if (!take_step(step))
        return;
    AUTO_JSON *order = make_order(step, workspace_of(step->definition, step->process), &err);
    int64_t sequence = count_up(step, "commands");
    if (order) {
        workspace_run_enter(step, order, sequence, !json_get_boolean(step->process->memo, "covered"));
        return;
    }
    AUTO_JSON *refused = json_pack("{sO}", "command", json_get(spec_of(step), "text"));
    workspace_run_enter(step, refused, sequence, false);
    step->turn->stop_reason = STOP_CANNOT_START;
    step->cause = err.message;
    interrupt_run(step);
    step->cause = NULL;
}

/* Under an exclusive parent it has no place in the fence yet, and it needs one to block it. */
static void enter_blocked(struct step *step)
{
    step_claim_fence(step, step->process->scope, 0);
    recovery_enter(step);
}

static bool resolve_run(struct step *step, struct error *err)
{
    const char *name = json_get_text(step->process->memo, "resumeAt");
    const char *target = next_of(definition_turn(step->definition, name)->context, "unknown");

    if (!recovery_resolve(step, err))
        return false;
    step_route(step, target ? target : HALTED_NAME);
    step_pass(step, json_pack("{so}", "message",
                              json_textf("%s ended with 'unknown', and the runbook has no `next` for that", name)));
    return true;
}

/* Questions. */

static void enter_question(struct step *step)
{
    const char *question = json_get_text(spec_of(step), "text");

    if (!take_step(step))
        return;
    step_set_detail(step, "summary", visible_text(question));
    step_set_detail(step, "question", visible_text(question));
    if (step->process->unattended) {
        step_set_detail(step, "reason", json_text(error_code_name(ERROR_UNSUPPORTED)));
        conclude(step, "unavailable", "unsupported: the process is unattended, so nobody can answer");
    }
}

static bool answer_question(struct step *step, struct error *err)
{
    const struct process_event *event = step->event;
    json_t *text = json_get(event->input, "text");
    json_t *answers = json_incref(json_get(step->process->state, "answers"));

    (void)err;
    json_put_copy(&answers, json_get_text(spec_of(step), "as"), json_incref(text));
    step_set_state(step, "answers", answers);
    step_set_detail(step, "answer",
                    json_pack("{sO ss so ss}", "text", text, "actor", event->actor, "at", json_time(event->at_ms),
                              "surface", event->surface));
    conclude(step, "answered", NULL);
    return true;
}

/* Timers. */

static void enter_wait(struct step *step)
{
    int64_t until_ms = step->event->at_ms + json_get_integer(spec_of(step), "waitMs");

    if (!take_step(step))
        return;
    step_set_detail(step, "summary", json_textf("Wait %s", json_get_text(spec_of(step), "text")));
    step_set_detail(step, "until", json_time(until_ms));
    step_set_timer(step, until_ms);
}

static void end_wait(struct step *step)
{
    conclude(step, "elapsed", NULL);
}

/* Children. */

/* As text, which a field of any type can read. */
static json_t *child_input(const struct step *step)
{
    AUTO_JSON *values = runbook_values(step->process);
    json_t *input = json_object();
    const char *name = NULL;
    const json_t *argument = NULL;

    json_object_foreach (json_get(spec_of(step), "with"), name, argument) {
        const char *source = json_get_text(argument, "from");
        const json_t *value = source ? json_get(values, source) : json_get(argument, "value");
        AUTO_FREE char *text = value ? input_text(value) : NULL;

        json_put(input, name, json_text(text));
    }
    return input;
}

static void enter_child(struct step *step)
{
    const struct revision *child = revision_child(revision_from(step->definition), spec_of(step));
    struct error err = {0};

    if (!take_step(step))
        return;
    step_set_detail(step, "summary", json_textf("Runbook %s", child->definition.id));
    json_t *handover = runbook_handover(step, spec_of(step), &err);
    if (!handover) {
        give_up(step, "%s was not started: %s", step->turn->name, err.message);
        return;
    }
    step_set_turn_memo(step, "child", handover);
    step_launch_child(step, &child->definition, child_input(step));
}

static void settle_child(struct step *step)
{
    const char *status = json_get_text(step->event->input, "status");
    AUTO_FREE char *why = xasprintf("the child %s did not complete", json_get_text(step->event->input, "processId"));

    if (step->turn->stop_reason == STOP_RESTORED)
        interrupt_plainly(step);
    else if (text_equal(status, process_status_names[PROCESS_COMPLETED]))
        conclude(step, "success", NULL);
    else
        conclude(step, "failure", why);
}

static void interrupt_child(struct step *step)
{
    if (step->turn->stop_reason != STOP_CANNOT_START) {
        interrupt_plainly(step);
        return;
    }
    step_set_detail(step, "childId", NULL);
    step_set_detail(step, "error", json_textf("the child was not started: %s", step->cause));
    conclude(step, "failure", step->cause);
}

#define DECISION(name, text, function, targets)                                                                        \
    {                                                                                                                  \
        .on = (name), .to = (targets), .label = (text), .form = approval_form, .act = (function),                      \
        .needs = CAN_APPROVE, .is_decision = true                                                                      \
    }

const struct turn_def model_turns[] = {
    [KIND_RUN] = {.edges = EDGES({"unproven", TO(BLOCKED_NAME)}),
                  .work = &workspace_run_work.def,
                  .enter = enter_run,
                  .settle = settle_run,
                  .interrupt = interrupt_run},
    [KIND_APPROVE] = {.kind = TURN_HUMAN,
                      .edges = EDGES(DECISION("allow", "Allow", answer_gate, NOWHERE),
                                     DECISION("deny", "Deny", answer_gate, NOWHERE)),
                      .attention = "approval",
                      .outstanding = true,
                      .enter = enter_gate,
                      .expire = expire_gate,
                      .interrupt = interrupt_plainly},
    [KIND_ASK] = {.kind = TURN_HUMAN,
                  .edges = EDGES({"answer", NOWHERE, "Answer",
                                  FORM({"text", FIELD_TEXT, "Answer", .max_bytes = 4 * KIB, .required = true}),
                                  .act = answer_question, .needs = CAN_ANSWER}),
                  .attention = "question",
                  .outstanding = true,
                  .enter = enter_question,
                  .interrupt = interrupt_plainly},
    [KIND_WAIT] = {.enter = enter_wait, .expire = end_wait, .interrupt = interrupt_plainly},
    [KIND_RUNBOOK] = {.work = &child_work, .enter = enter_child, .settle = settle_child, .interrupt = interrupt_child},
};

const struct turn_def model_open = {
    .name = OPEN_NAME, .edges = EDGES({"opened"}, {"needs_approval", TO(APPROVAL_NAME)}), .enter = open_runbook};

const struct turn_def model_approval = {.name = APPROVAL_NAME,
                                        .kind = TURN_HUMAN,
                                        .edges = EDGES(DECISION("allow", "Allow", allow_launch, NULL),
                                                       DECISION("deny", "Deny", deny_launch, TO(HALTED_NAME)),
                                                       {"cancelled", TO(HALTED_NAME)}, {"expired", TO(HALTED_NAME)}),
                                        .attention = "approval",
                                        .outstanding = true,
                                        .enter = enter_approval,
                                        .expire = expire_launch,
                                        .interrupt = cancel_launch};

const struct turn_def model_hold = {
    .name = HOLD_NAME, .enter = enter_hold, .granted = take_hold, .interrupt = interrupt_plainly};

const struct turn_def model_blocked = {.name = BLOCKED_NAME,
                                       .kind = TURN_HUMAN,
                                       .edges = EDGES({RECOVERY_ACTION, .act = resolve_run}),
                                       .attention = "recovery",
                                       .blocks = true,
                                       .enter = enter_blocked};

const struct turn_def model_halted = {.name = HALTED_NAME, .enter = halt};

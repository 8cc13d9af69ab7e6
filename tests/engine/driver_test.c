#include "tests/engine/bakery.h"
#include "tests/engine/wire.h"
#include "tests/support/postgres.h"

static const char *status_of(struct bakery *bakery, const char *turn_id)
{
    return text_at(bakery_turn(bakery, turn_id), "status");
}

static json_t *ended_turn(struct bakery *bakery, const char *turn_id)
{
    return bakery_do(bakery, (struct request){VERB_GET_TURN, .target = turn_id, .wait_seconds = 30});
}

static void restart(struct bakery *bakery)
{
    bakery_start(bakery);
    ck_assert_msg(bakery->ready, "%s", bakery->failure.message);
}

START_TEST(a_fence_admits_in_order_across_a_restart)
{
    struct bakery *bakery = bakery_open();
    const char *ids[4];
    const char *turns[4];
    struct answer answers[4];

    for (size_t i = 0; i < 4; i++)
        ids[i] = bakery_launch(bakery, NULL);
    /* One batch, so that only uncommitted claims can keep them apart. */
    for (size_t i = 0; i < 4; i++)
        bakery_send(bakery, (struct request){VERB_ACT, .target = ids[i], .name = "bake"}, &answers[i]);
    for (size_t i = 0; i < 4; i++) {
        RUN_UNTIL(answers[i].done);
        assert_at(answers[i].body, "turn.status", i ? "queued" : "running");
        turns[i] = text_at(answers[i].body, "turn.id");
    }
    ck_assert_str_eq(sql(bakery->url, "SELECT commits FROM nodes"), "5");
    json_t *cancelled = bakery_do(bakery, (struct request){VERB_CANCEL, .target = ids[1]});
    assert_at(cancelled, "turn.id", turns[1]);
    assert_at(cancelled, "turn.stoppedBy", "baker");

    bakery_crash(bakery);
    restart(bakery);
    assert_at(bakery_turn(bakery, turns[0]), "recovery.evidence", "The oven is warm.");
    loaf_finish(turns[0], "spoiled");
    RUN_UNTIL(loaf_of(turns[2])->starts == 1);
    ck_assert_str_eq(status_of(bakery, turns[3]), "queued");
    ovens.broken = true;
    loaf_finish(turns[2], "spoiled");
    assert_at(ended_turn(bakery, turns[3]), "stopReason", "cannot_start");
    ck_assert_int_eq(loaf_of(turns[0])->starts, 1);
    ck_assert_int_eq(loaf_of(turns[1])->starts + loaf_of(turns[3])->starts, 0);
    ck_assert_str_eq(sql(bakery->url, "SELECT count(*) FROM processes WHERE claims IS NOT NULL"), "0");
    bakery_stop(bakery);
}

START_TEST(an_exclusive_claim_waits_for_all_and_is_not_overtaken)
{
    struct bakery *bakery = bakery_open();

    engine_set_fence_limit(bakery->engine, "oven", 3);
    const char *first = bakery_bake(bakery, bakery_launch(bakery, NULL));
    const char *greedy = bakery_bake(bakery, bakery_launch(bakery, "{'greedy': true}"));
    const char *last = bakery_bake(bakery, bakery_launch(bakery, NULL));
    ck_assert_str_eq(status_of(bakery, greedy), "queued");
    loaf_finish(first, "spoiled");
    RUN_UNTIL(loaf_of(greedy)->starts == 1);
    ck_assert_str_eq(status_of(bakery, last), "queued");
    loaf_finish(greedy, "spoiled");
    RUN_UNTIL(loaf_of(last)->starts == 1);
    bakery_stop(bakery);
}

START_TEST(an_abort_answers_only_once_the_work_has_stopped)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, "{'stubborn': true}");
    const char *oven = bakery_bake(bakery, id);
    struct answer abort;

    bakery_send(bakery, (struct request){VERB_ABORT, .target = id}, &abort);
    RUN_UNTIL(loaf_of(oven)->told_to_stop);
    ck_assert_str_eq(sql(bakery->url, "SELECT status FROM turns WHERE id = '%s'", oven), "cancelling");
    assert_at(bakery_process(bakery, id), "status", "active");
    ck_assert(!abort.done);
    loaf_finish(oven, "baked");
    loaf_finish(oven, "smoking");
    RUN_UNTIL(abort.done);
    assert_at(abort.body, "process.status", "aborted");
    ck_assert_str_eq(status_of(bakery, oven), "superseded");
    assert_at(bakery_do(bakery, (struct request){VERB_ARCHIVE, .target = id}), "process.archived", "true");
    assert_at(bakery_do(bakery, (struct request){VERB_LIST_PROCESSES}), "items", "[]");
    bakery_stop(bakery);
}

START_TEST(a_blocked_turn_keeps_the_fence_and_in_time_ends_its_queue)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, "{'stubborn': true}");
    const char *oven = bakery_bake(bakery, id);
    const char *behind = bakery_bake(bakery, bakery_launch(bakery, NULL));
    struct answer abort;

    bakery_send(bakery, (struct request){VERB_ABORT, .target = id}, &abort);
    RUN_UNTIL(loaf_of(oven)->told_to_stop);
    loaf_finish(oven, "smoking");
    RUN_UNTIL(abort.done);
    assert_at(abort.body, "process.attention", "recovery");
    assert_code(bakery_ask(bakery, (struct request){VERB_ABORT, .target = id}), ERROR_RECOVERY_BLOCKED);
    assert_code(bakery_ask(bakery, (struct request){VERB_DELETE, .target = id}), ERROR_RECOVERY_BLOCKED);
    ck_assert_str_eq(status_of(bakery, behind), "queued");

    bakery_stop(bakery);
    sql(bakery->url, "UPDATE processes SET claims = jsonb_set(claims::jsonb, '{fence,blockedSince}',"
                     " '\"2020-01-01T00:00:00Z\"')::json WHERE attention = 'recovery'");
    restart(bakery);
    assert_at(ended_turn(bakery, behind), "stopReason", "stale");
    bakery_act(bakery, id, "clear", NULL);
    ck_assert_int_eq(loaf_of(bakery_bake(bakery, id))->starts, 1);
    ck_assert_int_eq(loaf_of(behind)->starts, 0);
    bakery_stop(bakery);
}

START_TEST(timers_fire_and_survive_a_restart)
{
    struct bakery *bakery = bakery_open();
    const char *quick = bakery_bake(bakery, bakery_launch(bakery, "{'patienceMs': 30}"));

    loaf_finish(quick, "baked");
    assert_at(ended_turn(bakery, text_at(ended_turn(bakery, quick), "nextTurnId")), "outcome", "expired");

    const char *slow = bakery_bake(bakery, bakery_launch(bakery, NULL));
    loaf_finish(slow, "baked");
    const char *taste = text_at(ended_turn(bakery, slow), "nextTurnId");
    bakery_crash(bakery);
    sql(bakery->url, "UPDATE processes SET timer_at = timer_at - interval '2 hours'");
    restart(bakery);
    assert_at(ended_turn(bakery, taste), "outcome", "expired");
    bakery_stop(bakery);
}

START_TEST(an_error_offers_retry_and_dismiss)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);
    const char *oven = text_at(bakery_act(bakery, id, "bake", "{'flour': 'oat'}"), "turn.id");

    loaf_finish(oven, "exploded");
    assert_contains(text_at(ended_turn(bakery, oven), "error"), "exploded");
    assert_at(bakery_process(bakery, id), "actions.0.id", "retry");
    json_t *again = at(bakery_act(bakery, id, "retry", NULL), "turn");
    assert_at(again, "summary", "oat");
    assert_at(bakery_turn(bakery, oven), "nextTurnId", text_at(again, "id"));
    loaf_finish(text_at(again, "id"), "exploded");
    ended_turn(bakery, text_at(again, "id"));
    assert_at(bakery_act(bakery, id, "dismiss", NULL), "process.selectedTurn", "counter");
    bakery_stop(bakery);
}

START_TEST(a_parent_waits_for_its_child_and_a_cancel_cascades)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);
    json_t *errand = at(bakery_act(bakery, id, "send_out", NULL), "turn");

    assert_at(bakery_process(bakery, text_at(errand, "childId")), "parentId", id);
    bakery_crash(bakery);
    restart(bakery);
    bakery_act(bakery, text_at(errand, "childId"), "close", NULL);
    assert_at(ended_turn(bakery, text_at(errand, "id")), "result.status", "completed");

    errand = at(bakery_act(bakery, id, "send_out", NULL), "turn");
    const char *oven = bakery_bake(bakery, text_at(errand, "childId"));
    assert_at(bakery_do(bakery, (struct request){VERB_CANCEL, .target = id, .wait_seconds = 30}), "turn.result.status",
              "aborted");
    ck_assert(loaf_of(oven)->told_to_stop);

    json_t *lost = bakery_act(bakery, id, "send_out", "{'order': {'butcher': true}}");
    assert_at(lost, "process.status", "error");
    assert_contains(text_at(lost, "turn.error"), "butcher");
    bakery_stop(bakery);
}

START_TEST(an_abort_is_answered_when_a_grandchild_cannot_prove_its_stop)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);
    json_t *errand = at(bakery_act(bakery, id, "send_out", NULL), "turn");
    const char *grandchild = text_at(
        bakery_act(bakery, text_at(errand, "childId"), "send_out", "{'order': {'stubborn': true}}"), "turn.childId");
    const char *oven = bakery_bake(bakery, grandchild);
    struct answer abort;

    bakery_send(bakery, (struct request){VERB_ABORT, .target = id}, &abort);
    RUN_UNTIL(loaf_of(oven)->told_to_stop);
    loaf_finish(oven, "smoking");
    RUN_UNTIL(abort.done);
    assert_at(abort.body, "process.turnStatus", "cancelling");
    assert_at(bakery_turn(bakery, text_at(errand, "id")), "recovery.blockedBy", grandchild);

    bakery_act(bakery, grandchild, "clear", NULL);
    assert_at(ended_turn(bakery, text_at(errand, "id")), "status", "superseded");
    assert_at(bakery_process(bakery, grandchild), "status", "aborted");
    bakery_stop(bakery);
}

START_TEST(the_restart_policy_comes_from_the_process)
{
    struct bakery *bakery = bakery_open();
    const char *running = bakery_bake(bakery, bakery_launch(bakery, "{'delicate': true}"));
    const char *queued = bakery_bake(bakery, bakery_launch(bakery, "{'delicate': true}"));
    const char *hardy = bakery_bake(bakery, bakery_launch(bakery, NULL));

    (_i ? bakery_crash : bakery_stop)(bakery);
    restart(bakery);
    assert_at(bakery_turn(bakery, running), "stopReason", _i ? "restart" : "shutdown");
    ck_assert_str_eq(status_of(bakery, queued), _i ? "failed" : "succeeded");
    RUN_UNTIL(loaf_of(hardy)->starts == 1);
    ck_assert_int_eq(loaf_of(queued)->starts, 0);

    json_t *report =
        bakery_do(bakery, (struct request){VERB_LIST_RECOVERY, .input = quoted_json("{'needsOperator': true}")});
    assert_at(report, "items.0.turnId", _i ? queued : "(absent)");
    bakery_stop(bakery);
    ck_assert_int_eq(loaf_of(hardy)->released_as, WORK_DETACHED);
}

static const struct {
    const char *sql;
    const char *stop_reason;
    int starts;
} unstarted_cases[] = {
    {"SELECT", "null", 1},
    {"UPDATE nodes SET seen_at = now() - interval '16 minutes'", "stale", 0},
    {"UPDATE nodes SET commits = commits - 1", "restored", 0},
    {"UPDATE turns SET status = 'cancelling', stop_reason = 'cancel' WHERE status = 'running';"
     "UPDATE processes SET turn_status = 'cancelling' WHERE turn_status = 'running'",
     "cancel", 0},
};

START_TEST(work_that_never_started_starts_only_when_that_is_safe)
{
    struct bakery *bakery = bakery_open();
    const char *oven = bakery_bake(bakery, bakery_launch(bakery, NULL));
    const char *queued = bakery_bake(bakery, bakery_launch(bakery, NULL));
    bool queue_ends = _i == 1 || _i == 2;

    bakery_crash(bakery);
    loaf_of(oven)->starts = 0;
    WAIT_UNTIL(text_equal(sql(bakery->url, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "0"));
    sql(bakery->url, "%s", unstarted_cases[_i].sql);
    restart(bakery);
    assert_at(bakery_turn(bakery, oven), "stopReason", unstarted_cases[_i].stop_reason);
    ck_assert_int_eq(loaf_of(oven)->starts, unstarted_cases[_i].starts);
    if (queue_ends)
        assert_at(ended_turn(bakery, queued), "stopReason", unstarted_cases[_i].stop_reason);
    bakery_stop(bakery);
}

START_TEST(an_outcome_outlasts_a_database_outage)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);
    const char *oven = bakery_bake(bakery, id);

    postgres_stop(true);
    RUN_UNTIL(!engine_is_ready(bakery->engine));
    assert_code(bakery_ask(bakery, (struct request){VERB_CANCEL, .target = id}), ERROR_DATABASE_UNAVAILABLE);
    ck_assert_str_eq(bakery_ask(bakery, (struct request){VERB_QUERY_TURN, .target = oven, .name = "smell"}).bytes,
                     "rye for baker");
    loaf_finish(oven, "baked");
    bakery_spin(0);
    postgres_start();
    RUN_UNTIL(engine_is_ready(bakery->engine));
    assert_at(ended_turn(bakery, oven), "outcome", "baked");
    ck_assert_str_eq(sql(bakery->url, "SELECT count(*) FROM turns WHERE name = 'taste'"), "1");
    ck_assert_str_eq(sql(bakery->url, "SELECT epoch FROM nodes"), "2");
    bakery_stop(bakery);
}

/* _i: bit 0 says that the commit landed, and bit 1 that the database stays away past the caller's patience. */
START_TEST(a_commit_whose_reply_was_lost_is_looked_up)
{
    struct bakery *bakery = bakery_new("main", NULL);
    const char *direct = bakery->url;
    bool landed = _i & 1;
    struct answer first;

    bakery->url = wire_url(direct);
    restart(bakery);
    struct request bake = {VERB_ACT, .target = bakery_launch(bakery, NULL), .name = "bake", .key = "k"};
    wire_set(landed ? WIRE_LOSE_REPLIES : WIRE_LOSE_REQUESTS);
    bakery_send(bakery, bake, &first);
    RUN_UNTIL(landed ? text_equal(sql(direct, "SELECT commits FROM nodes"), "2") : wire_lost("oven"));
    wire_set(WIRE_CUT);
    if (_i & 2)
        RUN_UNTIL(first.done);
    ck_assert_int_eq(ovens.loaves[0].starts, 0);
    wire_set(WIRE_OPEN);
    RUN_UNTIL(first.done && engine_is_ready(bakery->engine));
    if (_i & 2 || first.code != ERROR_OUTCOME_UNKNOWN)
        assert_code(first, _i & 2 ? ERROR_OUTCOME_UNKNOWN : landed ? ERROR_NONE : ERROR_DATABASE_UNAVAILABLE);

    struct answer second = bakery_ask(bakery, bake);
    ck_assert_int_eq(second.replayed, landed);
    RUN_UNTIL(loaf_of(text_at(second.body, "turn.id"))->starts == 1);
    ck_assert_int_eq(ovens.loaves[0].starts + ovens.loaves[1].starts, 1);
    bakery_stop(bakery);
    wire_set(WIRE_CUT);
}

START_TEST(a_node_that_was_replaced_drops_its_pending_start)
{
    struct bakery *old = bakery_new("main", NULL);
    struct bakery *fresh = bakery_new("main", old->url);
    struct answer answer;

    old->url = wire_url(old->url);
    restart(old);
    const char *id = bakery_launch(old, NULL);
    wire_set(WIRE_LOSE_REPLIES);
    bakery_send(old, (struct request){VERB_ACT, .target = id, .name = "bake"}, &answer);
    RUN_UNTIL(text_equal(sql(fresh->url, "SELECT commits FROM nodes"), "2"));
    wire_set(WIRE_CUT);
    restart(fresh);
    wire_set(WIRE_OPEN);
    RUN_UNTIL(old->stopped);
    ck_assert_int_eq(old->failure.code, ERROR_REPLACED);
    assert_code(answer, ERROR_OUTCOME_UNKNOWN);
    ck_assert_int_eq(ovens.loaves[0].starts, 0);
    assert_at(bakery_process(fresh, id), "attention", "recovery");
    bakery_crash(old);
    bakery_stop(fresh);
    wire_set(WIRE_CUT);
}

START_TEST(a_write_that_misses_its_version_writes_nothing)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);

    sql(bakery->url, "UPDATE processes SET version = version + 1, status = 'aborted'");
    assert_code(bakery_ask(bakery, (struct request){VERB_ACT, .target = id, .name = "bake"}), ERROR_ACTION_UNAVAILABLE);
    ck_assert_int_eq(ovens.loaves[0].starts, 0);
    ck_assert_str_eq(sql(bakery->url, "SELECT count(*) FROM turns WHERE name = 'oven'"), "0");
    bakery_stop(bakery);
}

START_TEST(a_write_does_not_bring_back_a_process_that_is_gone)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);

    sql(bakery->url, "DELETE FROM processes");
    assert_code(bakery_ask(bakery, (struct request){VERB_ACT, .target = id, .name = "bake"}), ERROR_NOT_FOUND);
    ck_assert_int_eq(ovens.loaves[0].starts, 0);
    ck_assert_str_eq(sql(bakery->url, "SELECT count(*) FROM processes"), "0");
    bakery_stop(bakery);
}

START_TEST(a_write_under_an_old_epoch_writes_nothing)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);

    sql(bakery->url, "UPDATE nodes SET epoch = epoch + 1");
    assert_code(bakery_ask(bakery, (struct request){VERB_ACT, .target = id, .name = "bake"}),
                ERROR_DATABASE_UNAVAILABLE);
    ck_assert_int_eq(ovens.loaves[0].starts, 0);
    ck_assert_str_eq(sql(bakery->url, "SELECT count(*) FROM turns WHERE name = 'oven'"), "0");
    bakery_stop(bakery);
}

START_TEST(a_running_node_writes_after_a_newer_one_has_added_columns)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);

    sql(bakery->url, "ALTER TABLE processes ADD later int; ALTER TABLE turns ADD later int;"
                     "ALTER TABLE events ADD later int; ALTER TABLE idempotency_keys ADD later int");
    bakery_do(bakery, (struct request){VERB_ACT, .target = id, .name = "bake", .key = "once"});
    ck_assert_int_eq(ovens.loaves[0].starts, 1);
    ck_assert_str_eq(sql(bakery->url, "SELECT status FROM turns WHERE name = 'oven'"), "running");
    loaf_finish(ovens.loaves[0].turn_id, "spoiled");
    RUN_UNTIL(bakery_is_at(bakery, id, "counter"));
    bakery_stop(bakery);
}

void add_tests(Suite *suite)
{
    TCase *turns = add_case(suite, "turns");
    TCase *faults = add_case(suite, "faults");

    tcase_add_test(turns, a_fence_admits_in_order_across_a_restart);
    tcase_add_test(turns, an_exclusive_claim_waits_for_all_and_is_not_overtaken);
    tcase_add_test(turns, an_abort_answers_only_once_the_work_has_stopped);
    tcase_add_test(turns, a_blocked_turn_keeps_the_fence_and_in_time_ends_its_queue);
    tcase_add_test(turns, timers_fire_and_survive_a_restart);
    tcase_add_test(turns, an_error_offers_retry_and_dismiss);
    tcase_add_test(turns, a_parent_waits_for_its_child_and_a_cancel_cascades);
    tcase_add_test(turns, an_abort_is_answered_when_a_grandchild_cannot_prove_its_stop);
    tcase_add_loop_test(faults, the_restart_policy_comes_from_the_process, 0, 2);
    tcase_add_loop_test(faults, work_that_never_started_starts_only_when_that_is_safe, 0, COUNT_OF(unstarted_cases));
    tcase_add_test(faults, an_outcome_outlasts_a_database_outage);
    tcase_add_loop_test(faults, a_commit_whose_reply_was_lost_is_looked_up, 0, 4);
    tcase_add_test(faults, a_node_that_was_replaced_drops_its_pending_start);
    tcase_add_test(faults, a_write_that_misses_its_version_writes_nothing);
    tcase_add_test(faults, a_write_does_not_bring_back_a_process_that_is_gone);
    tcase_add_test(faults, a_write_under_an_old_epoch_writes_nothing);
    tcase_add_test(faults, a_running_node_writes_after_a_newer_one_has_added_columns);
}

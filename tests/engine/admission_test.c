#include "engine/records.h"
#include "tests/engine/bakery.h"
#include "tests/support/postgres.h"

static struct request act(const char *process_id, const char *action, const char *body)
{
    return (struct request){VERB_ACT, .target = process_id, .name = action, .input = quoted_json("%s", body)};
}

static json_t *list(struct bakery *bakery, enum verb verb, const char *actor, const char *target, const char *input)
{
    return bakery_do(bakery,
                     (struct request){verb, .actor = actor, .target = target, .input = quoted_json("%s", input)});
}

START_TEST(a_process_walks_its_graph_in_two_commits_a_loaf)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);
    json_t *process = bakery_process(bakery, id);

    assert_at(process, "selectedTurn", "counter");
    assert_at(process, "actions.0.fields.0.default", "rye");
    assert_at(process, "can", "[\"abort\",\"rename\",\"delete\"]");
    ck_assert_str_eq(sql(bakery->url, "SELECT commits FROM nodes"), "1");

    struct answer held;
    struct request request = act(id, "bake", "{'input': {'flour': 'spelt'}}");
    request.wait_seconds = 30;
    bakery_send(bakery, request, &held);
    RUN_UNTIL(ovens.count == 1 && ovens.loaves[0].starts == 1);
    ck_assert(!held.done);
    loaf_finish(ovens.loaves[0].turn_id, "baked");
    RUN_UNTIL(held.done);
    assert_at(held.body, "turn.outcome", "baked");
    assert_at(held.body, "turn.actor", "baker");
    assert_at(held.body, "turn.nextTurnId", text_at(held.body, "process.turnId"));
    assert_at(held.body, "process.attention", "approval");
    assert_at(held.body, "process.state.recipe", "spelt loaf");
    ck_assert_int_eq(ovens.loaves[0].released_as, WORK_SETTLED);
    ck_assert_str_eq(sql(bakery->url, "SELECT commits FROM nodes"), "3");

    json_t *events = list(bakery, VERB_LIST_EVENTS, NULL, id, "{}");
    for (size_t i = 0; i < json_array_size(at(events, "items")); i++)
        assert_at(events, textf("items.%zu.seq", i), textf("%zu", i + 1));
    assert_at(held.body, "process.lastSeq", textf("%zu", json_array_size(at(events, "items"))));

    json_t *page = list(bakery, VERB_LIST_TURNS, NULL, id, "{'limit': '3'}");
    assert_at(page, "items.0.name", "take_order");
    page = list(bakery, VERB_LIST_TURNS, NULL, id, textf("{'cursor': '%s'}", text_at(page, "nextCursor")));
    assert_at(page, "items.0.name", "taste");
    assert_at(page, "nextCursor", "null");
    assert_at(list(bakery, VERB_LIST_TURNS, NULL, id, "{'order': 'desc'}"), "items.1.summary", "spelt");
    assert_at(list(bakery, VERB_LIST_PROCESSES, NULL, NULL, "{'attention': 'true'}"), "items.0.actions.0.id", "accept");
    assert_at(list(bakery, VERB_LIST_PROCESSES, NULL, NULL, "{'status': 'active,error'}"), "items", "[]");
    assert_at(list(bakery, VERB_LIST_PROCESSES, NULL, NULL, "{'q': 'BAKE'}"), "items.0.id", id);
    assert_at(list(bakery, VERB_LIST_NODES, NULL, NULL, "{}"), "items.0.up", "true");
    bakery_stop(bakery);
}

START_TEST(a_refusal_names_its_cause_and_stores_nothing)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);
    const char *counter = text_at(bakery_process(bakery, id), "turnId");

    assert_code(bakery_ask(bakery, act(id, "bake", "{'input': {'flower': 'rye'}}")), ERROR_INVALID_INPUT);
    assert_code(bakery_ask(bakery, act(id, "bake", "{'input': {'flour': 'sand'}}")), ERROR_INVALID_INPUT);
    assert_code(bakery_ask(bakery, act(id, "dance", "{'input': {'a': 1}}")), ERROR_ACTION_UNAVAILABLE);
    assert_code(bakery_ask(bakery, act(id, "retry", "{}")), ERROR_ACTION_UNAVAILABLE);
    assert_code(bakery_ask(bakery, act("prc_nonsense", "bake", "{}")), ERROR_NOT_FOUND);
    assert_code(bakery_ask(bakery, (struct request){VERB_CANCEL, .target = id}), ERROR_ACTION_UNAVAILABLE);
    assert_code(bakery_ask(bakery, (struct request){VERB_ARCHIVE, .target = id}), ERROR_ACTION_UNAVAILABLE);
    assert_code(bakery_ask(bakery, (struct request){VERB_GET_PROCESS, .target = id, .wait_seconds = 301}),
                ERROR_INVALID_INPUT);
    ovens.broken = true;
    assert_code(bakery_ask(bakery, act(id, "bake", "{}")), ERROR_OVERLOADED);
    ovens.broken = false;
    ck_assert_str_eq(sql(bakery->url, "SELECT commits FROM nodes"), "1");

    const char *oven = bakery_bake(bakery, id);
    ck_assert_int_eq(loaf_of(oven)->starts, 1);
    assert_code(bakery_ask(bakery, act(id, "bake", "{}")), ERROR_TURN_ACTIVE);
    assert_code(bakery_ask(bakery, act(id, "bake", textf("{'turnId': '%s'}", counter))), ERROR_STALE_TURN);
    assert_code(bakery_ask(bakery, (struct request){VERB_DELETE, .target = id}), ERROR_TURN_ACTIVE);

    loaf_finish(oven, "baked");
    RUN_UNTIL(bakery_is_at(bakery, id, "taste"));
    struct request accept =
        act(id, "accept", textf("{'turnId': '%s'}", text_at(bakery_turn(bakery, oven), "nextTurnId")));
    assert_code(bakery_ask(bakery, act(id, "close", "{}")), ERROR_TURN_ACTIVE);
    assert_code(bakery_ask(bakery, act(id, "accept", "{}")), ERROR_INVALID_INPUT);
    accept.surface = "letterbox";
    assert_code(bakery_ask(bakery, accept), ERROR_UNSUPPORTED);

    struct answer racers[2];
    accept.surface = NULL;
    bakery_send(bakery, accept, &racers[0]);
    bakery_send(bakery, accept, &racers[1]);
    RUN_UNTIL(racers[0].done && racers[1].done);
    assert_code(racers[0], ERROR_NONE);
    assert_code(racers[1], ERROR_STALE_TURN);
    json_t *audit = list(bakery, VERB_LIST_AUDIT, "admin", NULL, "{'since': '2020-01-01T00:00:00Z'}");
    assert_at(audit, "items.0.refusal", "stale_turn");
    assert_at(audit, "items.1.action", "accept");
    assert_at(audit, "items.1.detail.summary", "Is it good?");
    bakery_stop(bakery);
}

START_TEST(a_key_does_its_request_once)
{
    struct bakery *bakery = bakery_open();
    struct request launch = {VERB_LAUNCH, .key = "k",
                             .input = quoted_json("{'definition': 'bakery', 'input': {'patienceMs': 5}}")};
    struct answer answers[20];
    int replays = 0;

    for (size_t i = 0; i < COUNT_OF(answers); i++)
        bakery_send(bakery, launch, &answers[i]);
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        RUN_UNTIL(answers[i].done);
        assert_at(answers[i].body, "turn.id", text_at(answers[0].body, "turn.id"));
        replays += answers[i].replayed;
    }
    ck_assert_int_eq(replays, 19);
    ck_assert_str_eq(sql(bakery->url, "SELECT count(*) FROM processes"), "1");

    launch.input = quoted_json("{'title': ' ', 'input': {'patienceMs': '5', 'shared': null}, 'definition': 'bakery'}");
    ck_assert(bakery_ask(bakery, launch).replayed);
    launch.actor = "rival";
    ck_assert(!bakery_ask(bakery, launch).replayed);
    launch.input = quoted_json("{'definition': 'bakery'}");
    assert_code(bakery_ask(bakery, launch), ERROR_KEY_REUSED);

    const char *id = text_at(answers[0].body, "process.id");
    struct request bake = act(id, "bake", "{'input': {'flour': 'sand'}}");
    bake.key = "b";
    assert_code(bakery_ask(bakery, bake), ERROR_INVALID_INPUT);
    bake.input = NULL;
    const char *oven = text_at(bakery_do(bakery, bake), "turn.id");
    assert_at(bakery_do(bakery, bake), "turn.id", oven);
    loaf_finish(oven, "spoiled");
    RUN_UNTIL(bakery_is_at(bakery, id, "counter"));

    bakery_stop(bakery);
    bakery_start(bakery);
    assert_at(bakery_do(bakery, bake), "turn.outcome", "spoiled");
    ck_assert_int_eq(ovens.loaves[0].starts + ovens.loaves[1].starts, 1);
    ck_assert_int_eq(ovens.loaves[1].released_as, WORK_DISCARDED);
    bakery_do(bakery, (struct request){VERB_DELETE, .target = id});
    assert_code(bakery_ask(bakery, bake), ERROR_GONE);
    ck_assert_str_eq(sql(bakery->url, "SELECT count(*) FROM turns WHERE process_id = '%s'", id), "0");
    assert_at(list(bakery, VERB_LIST_AUDIT, "admin", NULL, textf("{'processId': '%s'}", id)), "items.1.detail.summary",
              "rye");
    bakery_stop(bakery);
}

START_TEST(scopes_decide_who_sees_and_definitions_who_acts)
{
    struct bakery *bakery = bakery_open();
    const char *own = bakery_launch(bakery, NULL);
    const char *shared = bakery_launch(bakery, "{'shared': true}");
    struct request rename = {VERB_RENAME, .actor = "customer", .target = shared,
                             .input = quoted_json("{'title': 'Mine'}")};

    ck_assert_uint_eq(json_array_size(at(list(bakery, VERB_LIST_PROCESSES, "admin", NULL, "{}"), "items")), 2);
    ck_assert_uint_eq(json_array_size(at(list(bakery, VERB_LIST_PROCESSES, "rival", NULL, "{}"), "items")), 0);
    json_t *seen = list(bakery, VERB_LIST_PROCESSES, "customer", NULL, "{}");
    assert_at(seen, "items.0.actions", "[]");
    assert_at(seen, "items.1", "(absent)");
    assert_at(list(bakery, VERB_LIST_CHANGES, "customer", NULL, "{}"), "items.0.processId", shared);
    assert_at(list(bakery, VERB_LIST_DEFINITIONS, "customer", NULL, "{}"), "items", "[]");
    assert_code(bakery_ask(bakery, (struct request){VERB_LIST_TURNS, .actor = "customer", .target = own}),
                ERROR_NOT_FOUND);
    assert_code(bakery_ask(bakery, (struct request){VERB_ABORT, .actor = "rival", .target = own}), ERROR_NOT_FOUND);
    assert_code(bakery_ask(bakery, (struct request){VERB_LIST_AUDIT, .actor = "baker"}), ERROR_FORBIDDEN);
    assert_code(bakery_ask(bakery, rename), ERROR_FORBIDDEN);

    rename.actor = "runner";
    rename.acts_for = "rival";
    assert_code(bakery_ask(bakery, rename), ERROR_FORBIDDEN);
    rename.acts_for = "baker";
    assert_at(bakery_do(bakery, rename), "title", "Mine");
    json_t *audit = list(bakery, VERB_LIST_AUDIT, "admin", NULL, "{}");
    assert_at(audit, "items.0.actor", "baker");
    assert_at(audit, "items.0.via", "runner");
    assert_at(audit, "items.1.refusal", "forbidden");
    bakery_stop(bakery);
}

START_TEST(the_feed_pages_waits_and_tells_of_deletions)
{
    struct bakery *bakery = bakery_open();
    const char *ids[5];
    const char *cursor = "";
    json_t *seen = keep_json(json_object());

    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = bakery_launch(bakery, NULL);
    for (size_t count = 1, round = 0; count > 0; round++) {
        json_t *page = list(bakery, VERB_LIST_CHANGES, NULL, NULL, textf("{'limit': 2, 'cursor': '%s'}", cursor));

        count = json_array_size(at(page, "items"));
        for (size_t i = 0; i < count; i++)
            json_object_set(seen, text_at(page, textf("items.%zu.processId", i)), at(page, textf("items.%zu", i)));
        cursor = text_at(page, "nextCursor");
        if (round == 0) {
            bakery_act(bakery, ids[0], "close", NULL);
            bakery_act(bakery, ids[4], "close", NULL);
        }
    }
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_at(seen, textf("%s.lastSeq", ids[i]), text_at(bakery_process(bakery, ids[i]), "lastSeq"));
    assert_at(list(bakery, VERB_LIST_CHANGES, NULL, NULL, "{'cursor': 'now'}"), "items", "[]");

    struct answer held;
    bakery_send(
        bakery,
        (struct request){VERB_LIST_CHANGES, .input = quoted_json("{'cursor': '%s'}", cursor), .wait_seconds = 30},
        &held);
    bakery_do(bakery, (struct request){VERB_DELETE, .target = ids[2]});
    RUN_UNTIL(held.done);
    assert_at(held.body, "items.0.processId", ids[2]);
    assert_at(held.body, "items.0.deleted", "true");
    for (const char *const *bad = STRINGS("!", "WyJ4Il0", "e30"); *bad; bad++)
        assert_code(
            bakery_ask(bakery, (struct request){VERB_LIST_CHANGES, .input = quoted_json("{'cursor': '%s'}", *bad)}),
            ERROR_INVALID_INPUT);
    bakery_stop(bakery);
}

START_TEST(the_feed_keeps_a_commit_that_lands_late)
{
    struct bakery *bakery = bakery_open();
    const char *slow = bakery_launch(bakery, NULL);
    const char *cursor = text_at(list(bakery, VERB_LIST_CHANGES, NULL, NULL, "{}"), "nextCursor");

    sql(bakery->url, "BEGIN; UPDATE processes SET changed_xid = pg_current_xact_id(); PREPARE TRANSACTION 'slow'");
    const char *quick = bakery_launch(bakery, NULL);
    json_t *page = list(bakery, VERB_LIST_CHANGES, NULL, NULL, textf("{'cursor': '%s'}", cursor));
    assert_at(page, "items.0.processId", quick);
    sql(bakery->url, "COMMIT PREPARED 'slow'");
    page = list(bakery, VERB_LIST_CHANGES, NULL, NULL, textf("{'cursor': '%s'}", text_at(page, "nextCursor")));
    assert_at(page, "items.0.processId", slow);
    assert_at(page, "items.1", "(absent)");
    bakery_stop(bakery);
}

START_TEST(sessions_die_with_their_token)
{
    struct bakery *bakery = bakery_open();
    json_t *made =
        bakery_do(bakery, (struct request){VERB_CREATE_TOKEN, .token = "admin secret of main",
                                           .input = quoted_json("{'actor': 'baker', 'expiresInSeconds': 600}")});
    const char *token = text_at(made, "token");
    const char *link = text_at(bakery_do(bakery, (struct request){VERB_CREATE_LINK, .token = token}), "token");

    ck_assert_str_eq(sql(bakery->url, "SELECT count(*) FROM tokens t WHERE t::text LIKE '%%%s%%'", token), "0");
    assert_code(bakery_ask(bakery, (struct request){VERB_ME, .token = link}), ERROR_UNAUTHENTICATED);
    const char *session = text_at(bakery_do(bakery, (struct request){VERB_CREATE_SESSION, .token = link}), "token");
    assert_code(bakery_ask(bakery, (struct request){VERB_CREATE_SESSION, .token = link}), ERROR_UNAUTHENTICATED);
    assert_at(bakery_do(bakery, (struct request){VERB_ME, .token = session}), "actor", "baker");
    assert_at(bakery_do(bakery, (struct request){VERB_CREATE_TOKEN, .token = token}), "expiresAt",
              text_at(made, "expiresAt"));
    assert_code(bakery_ask(bakery, (struct request){VERB_CREATE_TOKEN, .token = token,
                                                    .input = quoted_json("{'actor': 'rival'}")}),
                ERROR_FORBIDDEN);
    assert_code(
        bakery_ask(bakery, (struct request){VERB_DELETE_TOKEN, .actor = "rival", .target = text_at(made, "id")}),
        ERROR_NOT_FOUND);
    assert_at(list(bakery, VERB_LIST_TOKENS, "rival", NULL, "{}"), "items", "[]");

    bakery_do(bakery, (struct request){VERB_DELETE_TOKEN, .token = token, .target = text_at(made, "id")});
    assert_code(bakery_ask(bakery, (struct request){VERB_ME, .token = token}), ERROR_UNAUTHENTICATED);
    assert_code(bakery_ask(bakery, (struct request){VERB_ME, .token = session}), ERROR_UNAUTHENTICATED);
    bakery_stop(bakery);
}

static void keep_rows(void *arg, json_t *rows, const struct error *err)
{
    ck_assert_msg(!err, "%s", err ? err->message : "");
    *(json_t **)arg = keep_json(json_incref(rows));
}

START_TEST(records_commit_with_their_request_or_not_at_all)
{
    struct bakery *bakery = bakery_open();
    const char *id = bakery_launch(bakery, NULL);
    struct request refused = act(id, "dance", "{}");
    struct request accepted = act(id, "close", "{}");
    json_t *rows = NULL;

    records_add(&refused.records, "till", "order/1", json_true());
    records_add(&accepted.records, "till", "order/2", json_integer(1));
    records_add(&accepted.records, "till", "order/2", json_integer(2));
    records_add(&accepted.records, "till", "order/3", json_true());
    records_add(&accepted.records, "till", "order/3", NULL);
    records_add(&accepted.records, "till", "other", json_true());
    keep_json(refused.records);
    keep_json(accepted.records);
    assert_code(bakery_ask(bakery, refused), ERROR_ACTION_UNAVAILABLE);
    assert_at(bakery_do(bakery, accepted), "turn", "null");
    records_read(bakery->engine, "till", "order/", NULL, 10, keep_rows, &rows);
    RUN_UNTIL(rows);
    assert_at(rows, "", "[{\"key\":\"order/2\",\"value\":2}]");
    bakery_stop(bakery);
}

void add_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "admission");

    tcase_add_test(tests, a_process_walks_its_graph_in_two_commits_a_loaf);
    tcase_add_test(tests, a_refusal_names_its_cause_and_stores_nothing);
    tcase_add_test(tests, a_key_does_its_request_once);
    tcase_add_test(tests, scopes_decide_who_sees_and_definitions_who_acts);
    tcase_add_test(tests, the_feed_pages_waits_and_tells_of_deletions);
    tcase_add_test(tests, the_feed_keeps_a_commit_that_lands_late);
    tcase_add_test(tests, sessions_die_with_their_token);
    tcase_add_test(tests, records_commit_with_their_request_or_not_at_all);
}

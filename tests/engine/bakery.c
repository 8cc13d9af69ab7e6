#include "tests/engine/bakery.h"

#include "engine/base/log.h"
#include "engine/extension.h"
#include "engine/store/migrate.h"
#include "tests/support/postgres.h"

#include <event2/event.h>
#include <sys/stat.h>

static struct event_base *loop;
static struct bakery bakeries[8];
static size_t bakery_count;

struct event_base *bakery_loop(void)
{
    if (!loop)
        loop = event_base_new();
    return loop;
}

bool bakery_spin(int64_t deadline_ms)
{
    event_base_loopexit(bakery_loop(), &(struct timeval){.tv_usec = 1000});
    event_base_dispatch(bakery_loop());
    return clock_elapsed_ms() < deadline_ms;
}

struct bakery *bakery_new(const char *node, const char *url)
{
    struct bakery *bakery = &bakeries[bakery_count++];
    struct error err = {0};

    log_set_level(getenv("TURNOUT_TEST_KEEP") ? LOG_LEVEL_DEBUG : LOG_LEVEL_ERROR);
    *bakery = (struct bakery){.base = bakery_loop(),
                              .url = url ? url : postgres_new_database(),
                              .node = node,
                              .state_dir = scratch("state%zu", bakery_count)};
    mkdir(bakery->state_dir, 0700);
    write_file(textf("%s/turnout.yaml", bakery->state_dir), "actors: {baker: {}, customer: {}, rival: {}, "
                                                            "runner: {bot: true, acts_for: [baker]}}");
    ck_assert_msg(store_migrate(bakery->url, &err), "%s", err.message);
    return bakery;
}

static void on_ready(void *arg)
{
    ((struct bakery *)arg)->ready = true;
}

static void on_stopped(void *arg, const struct error *failure)
{
    struct bakery *bakery = arg;

    bakery->stopped = true;
    bakery->failure = failure ? *failure : (struct error){0};
}

void bakery_start(struct bakery *bakery)
{
    static const struct extension_def *const available[] = {&bakery_extension, NULL};
    struct settings settings = {.config_path = textf("%s/turnout.yaml", bakery->state_dir),
                                .state_dir = bakery->state_dir,
                                .node = bakery->node};
    struct error err = {0};

    bakery->ready = bakery->stopped = false;
    bakery->registry = registry_load(available, &settings, &err);
    ck_assert_msg(bakery->registry, "%s", err.message);
    bakery->engine = engine_start(&(struct engine_options){.base = bakery->base,
                                                           .registry = bakery->registry,
                                                           .node = bakery->node,
                                                           .state_dir = bakery->state_dir,
                                                           .database_url = bakery->url,
                                                           .admin_token = textf("admin secret of %s", bakery->node),
                                                           .stale_after_ms = bakery->stale_after_ms,
                                                           .ready = on_ready,
                                                           .stopped = on_stopped,
                                                           .arg = bakery},
                                  &err);
    ck_assert_msg(bakery->engine, "%s", err.message);
    RUN_UNTIL(bakery->ready || bakery->stopped);
}

struct bakery *bakery_open(void)
{
    struct bakery *bakery = bakery_new("main", NULL);

    bakery_start(bakery);
    ck_assert_msg(bakery->ready, "%s", bakery->failure.message);
    return bakery;
}

void bakery_crash(struct bakery *bakery)
{
    engine_free(bakery->engine);
    registry_free(bakery->registry);
    bakery->engine = NULL;
    bakery->registry = NULL;
}

void bakery_stop(struct bakery *bakery)
{
    engine_stop(bakery->engine);
    RUN_UNTIL(bakery->stopped);
    bakery_crash(bakery);
}

static void on_reply(void *arg, const struct reply *reply)
{
    *(struct answer *)arg = (struct answer){.done = true,
                                            .code = reply->error ? reply->error->code : ERROR_NONE,
                                            .message = textf("%s", reply->error ? reply->error->message : ""),
                                            .body = keep_json(json_incref(reply->body)),
                                            .bytes = textf("%s", buffer_text(&reply->bytes)),
                                            .replayed = reply->replayed};
}

struct call *bakery_send(struct bakery *bakery, struct request request, struct answer *answer)
{
    request.actor = request.actor ? request.actor : "baker";
    request.surface = request.surface ? request.surface : "till";
    *answer = (struct answer){0};
    return engine_submit(bakery->engine, &request, on_reply, answer);
}

struct answer bakery_ask(struct bakery *bakery, struct request request)
{
    struct answer answer;

    bakery_send(bakery, request, &answer);
    RUN_UNTIL(answer.done);
    return answer;
}

json_t *bakery_do(struct bakery *bakery, struct request request)
{
    struct answer answer = bakery_ask(bakery, request);

    ck_assert_msg(answer.code == ERROR_NONE, "%s was refused: %s", verb_name(request.verb), answer.message);
    return answer.body;
}

const char *bakery_launch(struct bakery *bakery, const char *input)
{
    json_t *body = quoted_json("{'definition': 'bakery', 'input': %s}", input ? input : "{}");

    return text_at(bakery_do(bakery, (struct request){VERB_LAUNCH, .input = body}), "process.id");
}

json_t *bakery_act(struct bakery *bakery, const char *process_id, const char *action, const char *input)
{
    return bakery_do(bakery, (struct request){VERB_ACT, .target = process_id, .name = action,
                                              .input = quoted_json("{'input': %s}", input ? input : "{}")});
}

const char *bakery_bake(struct bakery *bakery, const char *process_id)
{
    return text_at(bakery_act(bakery, process_id, "bake", NULL), "turn.id");
}

json_t *bakery_process(struct bakery *bakery, const char *process_id)
{
    return bakery_do(bakery, (struct request){VERB_GET_PROCESS, .target = process_id});
}

json_t *bakery_turn(struct bakery *bakery, const char *turn_id)
{
    return bakery_do(bakery, (struct request){VERB_GET_TURN, .target = turn_id});
}

bool bakery_is_at(struct bakery *bakery, const char *process_id, const char *turn_name)
{
    return text_equal(text_at(bakery_process(bakery, process_id), "selectedTurn"), turn_name);
}

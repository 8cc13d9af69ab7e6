#include "engine/nodes/peers.h"

#include "engine/store/nodes.h"

static void on_published(void *arg, json_t *rows, const struct error *err)
{
    struct engine *engine = arg;

    (void)rows;
    if (err)
        engine->published_generation = 0;
}

void peers_publish(struct engine *engine)
{
    if (engine->published_generation == access_generation(engine->access))
        return;

    AUTO_FREE char *rules = json_to_text(access_rules(engine->access));
    engine->published_generation = access_generation(engine->access);
    /* On the writer, so that it lands before any process that it covers. */
    STORE_QUERY(engine->store, STORE_WRITER, on_published, engine, publish_access, engine->node, rules);
}

static void on_loaded(void *arg, json_t *rows, const struct error *err)
{
    struct engine *engine = arg;

    if (err)
        log_debug("cannot read the other nodes' grants: %s", err->message);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        access_set_peer(engine->access, json_get_text(row, "node"), json_get(row, "access"));
    }
}

void peers_notice(struct engine *engine, const char *news)
{
    if (!news || text_starts_with(news, NEWS_OF_ACCESS))
        STORE_QUERY(engine->store, STORE_LOOKUP, on_loaded, engine, select_access, engine->node);
}

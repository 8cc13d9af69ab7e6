#include "extensions/chat/launcher.h"

#include "engine/engine.h"
#include "extensions/chat/dialogue.h"

/* The item whose member has that tag, or NULL. */
static const json_t *find_tagged(const json_t *items, const char *member, const char *wanted)
{
    char tag[BUTTON_TAG_SIZE];

    for (size_t i = 0; i < json_array_size(items); i++)
        if (text_equal(button_tag(json_get_text(json_array_get(items, i), member), tag), wanted))
            return json_array_get(items, i);
    return NULL;
}

static void offer_launchers(struct exchange *exchange, const char *node)
{
    const json_t *launchers = exchange_list(exchange, VERB_LIST_DEFINITIONS, node);
    AUTO_JSON *prose = json_array();
    AUTO_JSON *buttons = json_array();
    char tag[BUTTON_TAG_SIZE];
    char node_tag[BUTTON_TAG_SIZE];

    if (!launchers)
        return;
    for (size_t i = 0; i < json_array_size(launchers); i++) {
        const json_t *launcher = json_array_get(launchers, i);

        buttons_add(buttons, 1, json_get_text(launcher, "title"), BUTTON_LAUNCH,
                    button_tag(json_get_text(launcher, "id"), tag), button_tag(node, node_tag));
    }
    if (json_array_size(buttons))
        prose_printf(prose, "What will you launch on %s, %s?", node, exchange->in->actor);
    else
        prose_printf(prose, "There is nothing that %s may launch on %s.", exchange->in->actor, node);
    exchange_reply(exchange, prose, buttons);
}

void launcher_offer(struct exchange *exchange)
{
    const json_t *nodes = exchange_list(exchange, VERB_LIST_NODES, NULL);
    AUTO_JSON *prose = json_array();
    AUTO_JSON *buttons = json_array();
    char tag[BUTTON_TAG_SIZE];
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(nodes); i++) {
        if (!json_get_boolean(json_array_get(nodes, i), "up"))
            continue;
        const char *name = json_get_text(json_array_get(nodes, i), "name");
        buttons_add(buttons, 2, name, BUTTON_NODE, button_tag(name, tag), "");
        count++;
    }
    if (count > 1) {
        prose_printf(prose, "On which node, %s?", exchange->in->actor);
        exchange_reply(exchange, prose, buttons);
    } else if (nodes) {
        offer_launchers(exchange, engine_node(exchange->chat->options.engine));
    }
}

static void begin_form(struct exchange *exchange, const char *node, const char *tag)
{
    const json_t *launchers = exchange_list(exchange, VERB_LIST_DEFINITIONS, node);
    const json_t *launcher = find_tagged(launchers, "id", tag);

    if (launcher)
        dialogue_begin(exchange, (struct wish){.verb = VERB_LAUNCH,
                                               .name = json_get_text(launcher, "id"),
                                               .node = node,
                                               .label = json_get_text(launcher, "title"),
                                               .form = json_get(launcher, "fields")});
    else if (launchers)
        exchange_say(exchange, "That is not something that you may launch now.");
}

/* A button always names its node, since another node may have the bridge by the time that it is pressed. */
void launcher_press(struct exchange *exchange, const struct button *button)
{
    const json_t *nodes = exchange_list(exchange, VERB_LIST_NODES, NULL);
    const json_t *node = find_tagged(nodes, "name", button->kind == BUTTON_NODE ? button->subject : button->choice);

    if (!nodes)
        return;
    if (!json_get_boolean(node, "up"))
        exchange_say(exchange, "That node is not up.");
    else if (button->kind == BUTTON_NODE)
        offer_launchers(exchange, json_get_text(node, "name"));
    else
        begin_form(exchange, json_get_text(node, "name"), button->subject);
}

#include "extensions/http/openapi.h"

#include "engine/base/embedded.h"

#include <event2/http.h>
#include <yaml.h>

extern const struct embedded_file openapi_files[];

/* The configuration's reader will not do: it forgets quotes, and here "true" and true differ. */
static json_t *to_json(yaml_document_t *document, int index) // NOLINT(misc-no-recursion): our own file
{
    const yaml_node_t *node = yaml_document_get_node(document, index);

    if (node->type == YAML_SCALAR_NODE) {
        const char *text = (const char *)node->data.scalar.value;
        bool plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        json_t *value = plain ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;

        return value ? value : json_text(text);
    }
    if (node->type == YAML_SEQUENCE_NODE) {
        json_t *array = json_array();

        for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++)
            json_push(array, to_json(document, *item));
        return array;
    }
    json_t *object = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++)
        json_put(object, (const char *)yaml_document_get_node(document, pair->key)->data.scalar.value,
                 to_json(document, pair->value));
    return object;
}

static json_t *read_document(void)
{
    yaml_parser_t parser;
    yaml_document_t document;

    if (!yaml_parser_initialize(&parser))
        abort();
    yaml_parser_set_input_string(&parser, (const unsigned char *)openapi_files[0].bytes, openapi_files[0].length);
    if (!yaml_parser_load(&parser, &document))
        abort();
    json_t *converted = to_json(&document, 1);
    yaml_document_delete(&document);
    yaml_parser_delete(&parser);
    return converted;
}

static void prefix_server(const json_t *holder, const char *prefix)
{
    json_t *server = json_array_get(json_get(holder, "servers"), 0);

    if (server)
        json_put(server, "url", json_textf("%s%s", prefix, json_get_text(server, "url")));
}

void openapi_send(struct exchange *exchange, const struct reply *reply)
{
    const char *path = NULL;
    const json_t *item = NULL;

    if (reply->error) {
        exchange_relay(exchange, reply);
        return;
    }
    AUTO_JSON *document = read_document();
    json_put(json_get(document, "info"), "version", json_text(TURNOUT_VERSION));
    prefix_server(document, exchange->server->prefix);
    json_object_foreach (json_get(document, "paths"), path, item)
        prefix_server(item, exchange->server->prefix);
    exchange_send_json(exchange, HTTP_OK, document);
}

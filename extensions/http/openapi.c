#include "extensions/http/openapi.h"

#include "engine/base/embedded.h"

#include <event2/http.h>

extern const struct embedded_file openapi_files[];

void openapi_send(struct exchange *exchange, const struct reply *reply)
{
    if (reply->error) {
        exchange_relay(exchange, reply);
        return;
    }
    AUTO_JSON *document = xcheck(json_loadb(openapi_files[0].bytes, openapi_files[0].length, 0, NULL));
    json_put(json_get(document, "info"), "version", json_text(TURNOUT_VERSION));
    json_put(json_array_get(json_get(document, "servers"), 0), "url",
             json_textf("%s" API_ROOT, exchange->server->prefix));
    exchange_send_json(exchange, HTTP_OK, document);
}

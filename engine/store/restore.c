#include "engine/store/restore.h"

#include "engine/store/connection.h"
#include "engine/store/rows.h"

/* One string is one transaction. */
static const char mark_restored[] = "SET LOCAL search_path = turnout;"
                                    "UPDATE nodes SET behind = true;"
                                    "UPDATE processes SET changed_xid = pg_current_xact_id();"
                                    "UPDATE deleted_processes SET changed_xid = pg_current_xact_id();"
                                    "SELECT name FROM nodes ORDER BY name";

bool store_mark_restored(const char *url, struct buffer *nodes, struct error *err)
{
    PGconn *pg = connection_open_blocking(url, "turnout restore");
    PGresult *result = PQexec(pg, mark_restored);
    bool marked = PQresultStatus(result) == PGRES_TUPLES_OK;

    for (int i = 0; marked && i < PQntuples(result); i++)
        buffer_join(nodes, ", ", PQgetvalue(result, i, 0));
    if (!marked)
        error_set(err, ERROR_DATABASE_UNAVAILABLE, "cannot mark the database as restored: %s", PQerrorMessage(pg));
    PQclear(result);
    PQfinish(pg);
    return marked;
}

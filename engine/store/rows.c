#include "engine/store/rows.h"

#include "engine/base/text.h"
#include "engine/store/wire.h"

static int64_t read_integer(const char *bytes, size_t length)
{
    uint64_t value = (unsigned char)bytes[0] & 0x80 ? UINT64_MAX : 0;

    for (size_t i = 0; i < length; i++)
        value = value << 8 | (unsigned char)bytes[i];
    return (int64_t)value;
}

static json_t *read_value(Oid type, const char *bytes, size_t length)
{
    switch (type) {
    case TYPE_BOOL:
        return json_boolean(bytes[0]);
    case TYPE_INT2:
    case TYPE_INT4:
    case TYPE_INT8:
    case TYPE_XID8:
        return json_integer(read_integer(bytes, length));
    case TYPE_JSON:
        return json_loadb(bytes, length, JSON_DECODE_ANY, NULL);
    case TYPE_TIMESTAMPTZ:
        return json_time(read_integer(bytes, length) / 1000 + POSTGRES_EPOCH_MS);
    default:
        return json_text_n(bytes, length);
    }
}

json_t *rows_from_result(const PGresult *result)
{
    json_t *rows = json_array();

    for (int r = 0; r < PQntuples(result); r++) {
        json_t *row = json_object();

        for (int c = 0; c < PQnfields(result); c++) {
            json_t *value = PQgetisnull(result, r, c) ? NULL
                                                      : read_value(PQftype(result, c), PQgetvalue(result, r, c),
                                                                   (size_t)PQgetlength(result, r, c));
            json_put(row, PQfname(result, c), value);
        }
        json_push(rows, row);
    }
    return rows;
}

static enum error_code code_for_state(const char *state)
{
    if (text_equal(state, "23505"))
        return ERROR_DUPLICATE;
    if (text_equal(state, "TN001"))
        return ERROR_CONFLICT;
    if (text_equal(state, "TN002"))
        return ERROR_REPLACED;
    if (text_equal(state, "TN003"))
        return ERROR_NODE_UNAVAILABLE;
    /* Connection, read-only, rollback, resource, lock, shutdown and I/O classes may pass with time. */
    AUTO_FREE char *class = xstrndup(state ? state : "08", 2);
    bool passing = text_index(STRINGS("08", "25", "40", "53", "55", "57", "58"), class) >= 0;
    return passing ? ERROR_DATABASE_UNAVAILABLE : ERROR_INTERNAL;
}

void error_from_result(struct error *err, const PGresult *result)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

    error_set(err, code_for_state(PQresultErrorField(result, PG_DIAG_SQLSTATE)), "PostgreSQL: %s",
              message ? message : "the connection was lost");
}

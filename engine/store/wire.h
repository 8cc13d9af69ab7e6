/* PostgreSQL's binary format, as far as both directions share it. Private to the store. */
#pragma once

#include <stdint.h>

enum column_type {
    TYPE_BOOL = 16,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_TEXT = 25,
    TYPE_JSON = 114,
    TYPE_TIMESTAMPTZ = 1184,
    TYPE_XID8 = 5069,
};

/* PostgreSQL counts microseconds from the year 2000. */
#define POSTGRES_EPOCH_MS INT64_C(946684800000)

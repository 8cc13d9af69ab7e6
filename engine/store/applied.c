#include "engine/store/applied.h"

#include "engine/base/id.h"
#include "engine/base/text.h"

int applied_count_ours(const PGresult *rows)
{
    int count = 0;

    for (; count < PQntuples(rows) && migration_files[count].name; count++) {
        const struct embedded_file *ours = &migration_files[count];
        char checksum[DIGEST_SIZE];

        digest_bytes(ours->bytes, ours->length, checksum);
        if (!text_equal(ours->name, PQgetvalue(rows, count, 0)) || !text_equal(checksum, PQgetvalue(rows, count, 1)))
            break;
    }
    return count;
}

#include "engine/store/url.h"

#include "engine/base/text.h"

#include <libpq-fe.h>

/* libpq quotes what it could not read. A plain keyword is safe to repeat; the rest may be a password. */
static int safe_length(const char *cause)
{
    bool names_keyword = text_starts_with(cause, "invalid URI query parameter: ");

    return (int)strcspn(cause, names_keyword ? "\n" : ":\"\n");
}

bool store_check_url(const char *url, struct error *err)
{
    char *cause = NULL;

    /* Anything else is the bare name of a database. */
    if (!strpbrk(url, "=:/"))
        return true;
    PQconninfoOption *options = PQconninfoParse(url, &cause);
    bool valid = options != NULL;
    if (!valid)
        error_set(err, ERROR_CONFIG,
                  "the database URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special "
                  "characters percent-encoded (%.*s)",
                  cause ? safe_length(cause) : 0, cause ? cause : "");
    PQconninfoFree(options);
    PQfreemem(cause);
    return valid;
}

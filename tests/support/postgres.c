#include "tests/support/postgres.h"

#include "tests/support/suite.h"

#include <glob.h>
#include <libpq-fe.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *program_path(const char *name)
{
    glob_t found = {0};
    const char *path = name;

    if (glob(textf("/usr/lib/postgresql/*/bin/%s", name), 0, NULL, &found) == 0)
        path = textf("%s", found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return path;
}

/* PostgreSQL refuses root. */
static const struct passwd *cluster_user(void)
{
    return geteuid() == 0 ? getpwnam("postgres") : NULL;
}

bool postgres_run(const char *const *argv)
{
    const char *words[24] = {program_path(argv[0])};
    const struct passwd *user = cluster_user();
    struct subprocess_options options = {.argv = words, .directory = "/", .timeout_ms = 120 * SECOND_MS};
    AUTO(subprocess_result_free) struct subprocess_result result = {0};
    struct error err = {0};

    for (size_t i = 1; argv[i] && i < COUNT_OF(words) - 1; i++)
        words[i] = argv[i];
    if (user) {
        options.switch_user = true;
        options.uid = user->pw_uid;
        options.gid = user->pw_gid;
    }
    if (subprocess_run(&options, &result, &err) && result.exit_code == 0)
        return true;
    fprintf(stderr, "%s failed: %s%s\n", argv[0], err.message, buffer_text(&result.errors));
    return false;
}

const char *postgres_make_folder(const char *name)
{
    const char *folder = textf("%s/pg-%s", suite_folder(), name);
    const struct passwd *user = cluster_user();

    mkdir(folder, 0755);
    ck_assert(!user || chown(folder, user->pw_uid, user->pw_gid) == 0);
    return folder;
}

static const char *url_of(const char *database)
{
    return textf("postgresql://turnout@/%s?host=%s/pg-main", database, suite_folder());
}

const char *postgres_socket(void)
{
    return textf("%s/pg-main/.s.PGSQL.5432", suite_folder());
}

void postgres_start(void)
{
    const char *folder = postgres_make_folder("main");
    const char *data = textf("%s/data", folder);

    if (!file_exists(data))
        ck_assert(postgres_run(STRINGS("initdb", "-D", data, "-U", "turnout", "-A", "trust", "-E", "UTF8",
                                       "--locale=C.UTF-8", "--no-sync", "--wal-segsize=1")));
    if (!file_exists(textf("%s/postmaster.pid", data)))
        ck_assert(postgres_run(STRINGS(
            "pg_ctl", "start", "-w", "-D", data, "-l", textf("%s/log", folder), "-o",
            textf("-k %s -c listen_addresses= -c fsync=off -c shared_buffers=32MB -c max_prepared_transactions=2",
                  folder))));
}

void postgres_stop(bool immediately)
{
    ck_assert(postgres_run(STRINGS("pg_ctl", "stop", "-w", "-D", textf("%s/pg-main/data", suite_folder()), "-m",
                                   immediately ? "immediate" : "fast")));
}

void postgres_remove_all(void)
{
    glob_t running = {0};

    glob(textf("%s/pg-*/data/postmaster.pid", suite_folder()), 0, NULL, &running);
    for (size_t i = 0; i < running.gl_pathc; i++) {
        *strrchr(running.gl_pathv[i], '/') = '\0';
        postgres_run(STRINGS("pg_ctl", "stop", "-w", "-D", running.gl_pathv[i], "-m", "immediate"));
    }
    globfree(&running);
}

const char *sql(const char *url, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);

    PGconn *pg = PQconnectdbParams(STRINGS("dbname", "options"), STRINGS(url, "-c search_path=turnout"), 1);
    PGresult *result = PQexec(pg, text);
    ExecStatusType status = PQresultStatus(result);
    ck_assert_msg(status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK, "%.500s: %s", text, PQerrorMessage(pg));
    const char *value = textf("%s", PQntuples(result) > 0 && PQnfields(result) > 0 ? PQgetvalue(result, 0, 0) : "");
    PQclear(result);
    PQfinish(pg);
    return value;
}

const char *postgres_new_database(void)
{
    static int count;
    const char *name = textf("test_%d_%d", getpid(), count++);

    postgres_start();
    sql(url_of("postgres"), "CREATE DATABASE %s", name);
    return url_of(name);
}

#include "tests/tools/server/support.h"

#include <sys/stat.h>

const char *refusal_of(struct server *server)
{
    size_t logged_before = strlen(server_log(server));

    server_spawn(server);
    int status = server_wait(server);
    ck_assert_msg(status == 1, "it exited with %d: %.3000s", status, server_log(server));
    /* A sanitizer exits with 1 too. */
    ck_assert_msg(!strstr(server_log(server), "Sanitizer"), "%.3000s", server_log(server));
    return server_log(server) + logged_before;
}

void wait_until_ready(struct server *server)
{
    WAIT_UNTIL(http(server, (struct exchange){"GET", "//readyz", ""}).status == 200);
}

const char *private_url(const struct server *server)
{
    return textf("host=%s/postgres user=turnout dbname=postgres", server->state_dir);
}

unsigned mode_of(const char *path)
{
    struct stat status;

    ck_assert_msg(stat(path, &status) == 0, "%s is missing", path);
    return status.st_mode & 07777;
}

const char *output_of(const char *const *argv)
{
    AUTO(subprocess_result_free) struct subprocess_result result = {0};
    struct error err = {0};

    ck_assert_msg(subprocess_run(&(struct subprocess_options){.argv = argv}, &result, &err), "%s", err.message);
    ck_assert_msg(result.exit_code == 0, "%s failed: %.2000s", argv[0], buffer_text(&result.errors));
    return keep_text(buffer_release(&result.output));
}

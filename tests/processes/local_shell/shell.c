#include "tests/processes/local_shell/shell.h"

#include "processes/command/format/identity.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

const char *shell_config(const char *commands)
{
    return textf("extension_loading: {sources: [local-shell]}\ncommands: {shell: [bash, -c], %s}\n", commands);
}

const char *shell_open(const struct server *server, const char *input)
{
    return text_at(
        api_post(server, NULL, "/processes", textf("{'definition': 'local_shell_process', 'input': %s}", input)),
        "process.id");
}

struct response shell_try(const struct server *server, const char *process, const char *command, const char *more,
                          bool wait)
{
    json_t *body = quoted_json("{'input': {%s}}", more);

    json_put(at(body, "input"), "command", json_text(command));
    return http(server,
                (struct exchange){"POST", textf("/processes/%s/actions/run_command%s", process, wait ? "?wait=60" : ""),
                                  .body = text_at(body, "")});
}

static json_t *turn_in(struct response response)
{
    ck_assert_msg(response.status == 200, "got %ld: %.2000s", response.status, response.body);
    return at(response.json, "turn");
}

json_t *shell_run(const struct server *server, const char *process, const char *command, const char *more)
{
    return turn_in(shell_try(server, process, command, more, true));
}

json_t *shell_begin(const struct server *server, const char *process, const char *command, const char *more)
{
    return turn_in(shell_try(server, process, command, more, false));
}

json_t *turn_ended(const struct server *server, const json_t *turn)
{
    json_t *now = api_get(server, NULL, textf("/turns/%s?wait=60", text_at(turn, "id")));

    ck_assert_msg(json_get(now, "endedAt"), "it has not ended: %.2000s", text_at(now, ""));
    return now;
}

json_t *process_of(const struct server *server, const json_t *turn)
{
    return api_get(server, NULL, textf("/processes/%s", text_at(turn, "processId")));
}

struct response turn_output(const struct server *server, const json_t *turn, const char *query)
{
    return http(server, (struct exchange){"GET", textf("/turns/%s/output?%s", text_at(turn, "id"), query)});
}

size_t count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    size_t count = 0;

    ck_assert_msg(listing, "cannot list %s", folder);
    for (const struct dirent *entry = NULL; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

struct gate gate_begin(const struct server *server, const char *input, const char *more)
{
    static int count;
    struct gate gate = {.process = shell_open(server, input), .folder = scratch("gate%d", ++count)};

    ck_assert_int_eq(mkdir(gate.folder, 0755), 0);
    ck_assert_int_eq(mkfifo(textf("%s/fifo", gate.folder), 0600), 0);
    gate.turn = shell_begin(server, gate.process,
                            textf("cd %s; exec 5<>fifo; echo run >>runs; echo before; echo $$ >pid; "
                                  "read -r -t 100 <&5; echo after; exit 3",
                                  gate.folder),
                            more);
    gate.shell = pid_in(textf("%s/pid", gate.folder));
    gate.supervisor = parent_of(gate.shell);
    WAIT_UNTIL(text_equal(turn_output(server, gate.turn, "stream=stdout").body, "before\n"));
    return gate;
}

void gate_open(const struct gate *gate)
{
    AUTO_CLOSE int fd = open(textf("%s/fifo", gate->folder), O_WRONLY | O_NONBLOCK | O_CLOEXEC);

    ck_assert_msg(fd >= 0 && write(fd, "\n", 1) == 1, "the command is not waiting at its gate");
}

size_t gate_runs(const struct gate *gate)
{
    return count_lines(textf("%s/runs", gate->folder));
}

pid_t pid_in(const char *path)
{
    WAIT_UNTIL(text_ends_with(read_file(path), "\n"));
    pid_t pid = (pid_t)strtol(read_file(path), NULL, 10);

    ck_assert_int_gt(pid, 1);
    return pid;
}

pid_t parent_of(pid_t pid)
{
    struct process_status_line status;

    ck_assert(identity_read(pid, &status));
    ck_assert_int_gt(status.parent, 1);
    return status.parent;
}

bool is_alive(pid_t pid)
{
    struct process_status_line status;

    return identity_read(pid, &status) && !status.dead;
}

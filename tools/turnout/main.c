#include "engine/base/text.h"
#include "tools/turnout/command.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>

static bool is_first_of_group(size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (text_equal(all_commands[i]->group, all_commands[index]->group))
            return false;
    return true;
}

static void print_overview(FILE *out)
{
    fputs("Turnout runs shell commands as the turns of a durable process graph.\n\n"
          "Usage: turnout COMMAND [OPTIONS]\n",
          out);
    for (size_t first = 0; all_commands[first]; first++) {
        if (!is_first_of_group(first))
            continue;
        fprintf(out, "\n%s:\n", all_commands[first]->group);
        for (size_t i = first; all_commands[i]; i++)
            if (text_equal(all_commands[i]->group, all_commands[first]->group))
                fprintf(out, "  %-10s %s\n", all_commands[i]->name, all_commands[i]->summary);
    }
    fputs("\n`turnout COMMAND --help` describes one command; `turnout --version` gives the version.\n", out);
}

static void print_help(const struct command_def *command)
{
    printf("%s\n\nUsage: turnout %s%s%s%s\n", command->summary, command->name, command->options ? " [OPTIONS]" : "",
           command->operands ? " " : "", command->operands ? command->operands : "");
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->options)
        puts("\nOptions:");
    for (const struct option_def *option = command->options; option && option->name; option++) {
        AUTO_BUFFER left = {0};

        if (option->letter)
            buffer_printf(&left, "-%c, ", option->letter);
        buffer_printf(&left, "--%s %s", option->name, option->value ? option->value : "");
        printf("  %-26s %s", left.data, option->help);
        printf(option->variable ? " [%s]\n" : "\n", option->variable);
    }
}

static int run_command(const struct command_def *command, char **argv)
{
    AUTO(invocation_free) struct invocation invocation = {.command = command};
    struct error err = {0};
    bool help = false;

    if (!invocation_parse(&invocation, argv, &help, &err))
        return complain(command->usage_status ? command->usage_status : EXIT_USAGE, "%s\nSee `turnout %s --help`.",
                        err.message, command->name);
    if (!help)
        return command->run(&invocation);
    print_help(command);
    return EXIT_SUCCESS;
}

static int dispatch(const char *name, char **argv)
{
    const char *known[64] = {0};

    for (size_t i = 0; all_commands[i] && i < COUNT_OF(known) - 1; i++) {
        if (text_equal(all_commands[i]->name, name))
            return run_command(all_commands[i], argv);
        known[i] = all_commands[i]->name;
    }
    if (text_nearest(known, name))
        return complain(EXIT_USAGE, "there is no command '%s'; did you mean '%s'?", name, text_nearest(known, name));
    return complain(EXIT_USAGE, "there is no command '%s'; `turnout --help` lists them", name);
}

/* With 0, 1 or 2 closed, the next file opened would take its place and receive stray output. */
static bool open_standard_streams(void)
{
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    json_setup();
    if (!open_standard_streams() || sodium_init() < 0)
        return complain(EXIT_FAILURE, "cannot initialise");
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (text_equal(argv[1], "--version")) {
        puts("turnout " TURNOUT_VERSION);
        return EXIT_SUCCESS;
    }
    if (text_index(STRINGS("--help", "-h", "help"), argv[1]) < 0)
        return dispatch(argv[1], argv + 2);
    if (argc > 2)
        return dispatch(argv[2], (char *[]){"--help", NULL});
    print_overview(stdout);
    return EXIT_SUCCESS;
}

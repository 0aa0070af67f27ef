#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "replay/worker/engine.h"
#include "tools/cutrace/commands/command.h"
#include "tracer/collector/signals.h"

enum { LONGEST_NAME = 16, MOST_SLIPS = 2 };

static const struct command *const commands[] = {
    &record_command, &explain_command, &dump_command,   &info_command, &replay_command,
    &bisect_command, &check_command,   &reduce_command, &trim_command, &peek_command,
    &diff_command,   &export_command,  &doctor_command,
};

static void print_usage(FILE *stream)
{
    fputs("usage: cutrace COMMAND [OPTIONS]\n\n"
          "Record a CUDA program, replay it without the program, and find the call that broke "
          "it.\n\n",
          stream);
    for (size_t i = 0; i < LENGTH(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nexample: cutrace record ./app\n\n"
          "'cutrace COMMAND --help' gives a command's options, and 'cutrace --version' the "
          "version.\n",
          stream);
}

// How many letters are missing, extra, wrong, or swapped with a neighbour.
static size_t count_slips(const char *typed, const char *name)
{
    size_t slips[LONGEST_NAME + 1][LONGEST_NAME + 1] = {0};
    size_t rows = strnlen(typed, LONGEST_NAME);
    size_t columns = strnlen(name, LONGEST_NAME);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t k = 0; k <= columns; k++) {
            size_t best = i + k;
            if (i && k) {
                best = slips[i - 1][k - 1] + (tolower((unsigned char)typed[i - 1]) != name[k - 1]);
                best = smaller(best, smaller(slips[i - 1][k], slips[i][k - 1]) + 1);
            }
            if (i > 1 && k > 1 && typed[i - 1] == name[k - 2] && typed[i - 2] == name[k - 1])
                best = smaller(best, slips[i - 2][k - 2] + 1);
            slips[i][k] = best;
        }
    }
    return slips[rows][columns];
}

static _Noreturn void refuse(const char *typed)
{
    const char *nearest = strchr(typed, '/') ? "record" : NULL;
    size_t fewest = nearest ? 0 : MOST_SLIPS + 1;
    for (size_t i = 0; i < LENGTH(commands); i++) {
        const char *name = commands[i]->name;
        bool begins = strlen(typed) > 2 && strncmp(typed, name, strlen(typed)) == 0;
        size_t slips = begins ? 1 : count_slips(typed, name);
        nearest = slips < fewest ? name : nearest;
        fewest = smaller(fewest, slips);
    }
    if (count_slips(typed, "--version") <= MOST_SLIPS)
        nearest = "--version";
    if (nearest)
        die(STATUS_BAD_INPUT, "'%s' is not a command. Did you mean 'cutrace %s'?", typed, nearest);
    die(STATUS_BAD_INPUT, "'%s' is not a command. See 'cutrace --help'", typed);
}

static int dispatch(int argc, char **argv)
{
    const char *name = argv[0];
    for (size_t i = 0; i < LENGTH(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i]->run(argc, argv);
    }
    if (strcmp(name, "worker") == 0 && argc == 3)
        engine_main(argv[1], (int)strtol(argv[2], NULL, 10));
    if (strcmp(name, "witness") == 0)
        return signals_witness_main();
    if (strcmp(name, "probe") == 0)
        return doctor_probe_main();
    if (strcmp(name, "help") == 0 && argc > 1 && strcmp(argv[1], "help") != 0)
        return dispatch(2, (char *[]){argv[1], "--help", NULL});
    if (strcmp(name, "--version") == 0)
        printf("cutrace %s, built for CUDA %d.%d\n", CUTRACE_VERSION, api_cuda_version / 1000,
               api_cuda_version % 1000 / 10);
    else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        print_usage(stdout);
    else
        refuse(name);
    return STATUS_DONE;
}

// With stderr closed, a trace would take its number, and messages would go into it. These stay
// closed for a recorded program, and writing to them still fails.
static void fill_closed_streams(void)
{
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++) {
        if (fcntl(number, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_BAD_INPUT;
    }
    int status = dispatch(argc - 1, argv + 1);
    command_finish_output(stdout, "the output");
    return status;
}

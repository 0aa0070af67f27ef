#include <string.h>

#include "replay/trial.h"
#include "tools/commands/command.h"

static const struct command *const commands[] = {
    &record_command, &explain_command, &dump_command,   &info_command,
    &replay_command, &bisect_command,  &reduce_command, &diff_command, &export_command,
};

static void print_usage(FILE *stream)
{
    fputs("usage: cutrace COMMAND [OPTIONS]\n\n"
          "Record a CUDA program, replay it without the program, and find the call that broke "
          "it.\n\n",
          stream);
    for (size_t i = 0; i < LENGTH(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'cutrace COMMAND --help' gives a command's options.\n", stream);
}

static int dispatch(int argc, char **argv)
{
    const char *name = argv[0];
    for (size_t i = 0; i < LENGTH(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i]->run(argc, argv);
    }
    if (strcmp(name, "worker") == 0 && argc == 3)
        return trial_worker_main(argv[1], (int)strtol(argv[2], NULL, 10));
    if (strcmp(name, "help") == 0 && argc > 1 && strcmp(argv[1], "help") != 0)
        return dispatch(2, (char *[]){argv[1], "--help", NULL});
    if (strcmp(name, "--version") == 0)
        printf("cutrace %s, built for CUDA %d.%d\n", CUTRACE_VERSION, api_cuda_version / 1000,
               api_cuda_version % 1000 / 10);
    else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        print_usage(stdout);
    else
        die(STATUS_BAD_INPUT, "'%s' is not a command. See 'cutrace --help'", name);
    return STATUS_DONE;
}

int main(int argc, char **argv)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_BAD_INPUT;
    }
    int status = dispatch(argc - 1, argv + 1);
    command_finish_output(stdout, "the output");
    return status;
}

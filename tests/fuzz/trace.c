// A whole trace file, through the commands that need no GPU.
#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tools/cutrace/commands/command.h"

static jmp_buf refused;

// The linker sends die()'s exit here. What the command had allocated is lost, as it would be.
// NOLINTBEGIN(bugprone-reserved-identifier)
_Noreturn void __real__Exit(int status);
void __wrap__Exit(int status);

void __wrap__Exit(int status)
{
    // libFuzzer's own exits come here too, from 70 up: for an abort, a hang or too much memory.
    if (status > STATUS_CANNOT)
        __real__Exit(status);
    longjmp(refused, status);
}
// NOLINTEND(bugprone-reserved-identifier)

static void run(const struct command *command, char *option, char *value)
{
    optind = 0;
    if (setjmp(refused) == 0)
        command->run(value ? 4 : 3, (char *[]){"cutrace", "fuzzed.db", option, value, NULL});
    closefrom(64);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    unlink("fuzzed.db");
    FILE *file = fopen("fuzzed.db", "w");
    if (!file)
        return -1;
    fwrite(data, 1, size, file);
    fclose(file);
    run(&explain_command, "--json", NULL);
    run(&dump_command, "-vs", NULL);
    run(&export_command, "--format", "json");
    run(&export_command, "--format", "perfetto");
    run(&export_command, "--format", "html");
    run(&export_command, "--format", "c");
    run(&diff_command, "fuzzed.db", NULL);
    return 0;
}

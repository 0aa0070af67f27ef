// The program under `cutrace record`: starting it, passing signals on, and ending as it did.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct program {
    pid_t pid;
    int signals; // readable when program_handle_signals() has work
    bool ended;
    int status;       // as waitpid() gives it
    bool interrupted; // a signal asked to stop after the program had ended
};

// Ends the command as env(1) would, if the program is missing or cannot be run.
void program_check(const char *name);

// `environment` holds names and values in turn, and ends with NULL. A NULL value removes a
// variable.
void program_start(struct program *program, char *const *command, const char *const *environment);
void program_handle_signals(struct program *program);

// Exits with the program's status, or dies of its signal.
_Noreturn void program_imitate_end(int status);

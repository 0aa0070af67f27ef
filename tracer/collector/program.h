// The program under `cutrace record`: starting it, passing signals on, and ending as it did.
#pragma once

#include <stdint.h>

#include "tracer/collector/signals.h"

typedef VECTOR(pid_t) pid_list;

struct program {
    struct signals signals;
    pid_t pid;
    pid_list strangers; // children that the command had before it started the program
    bool ended;
    int status; // as waitpid() gives it
    bool hung_up;
    // When to stop waiting for what the program left behind, as a signal asked; or 0.
    int64_t deadline;
};

// The program's file, which the caller frees. Ends the command as env(1) would, if that is missing
// or cannot be run.
char *program_find(const char *name);

// Call signals_take_over() first. `environment` holds names and values in turn, and ends with NULL.
// A NULL value removes a variable.
void program_start(struct program *program, char *const *command, const char *const *environment);
void program_handle_signals(struct program *program);

// A process that the program left behind and that still runs, or 0.
pid_t program_find_orphan(const struct program *program);

// Runs work that follows the program in a process of its own, which a signal can end.
void program_follow_with(struct program *program, void (*work)(const char *), const char *argument);

// Exits with the program's status, or dies of its signal.
_Noreturn void program_imitate_end(int status);

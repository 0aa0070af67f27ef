// Runs a program with the tracer in it, and writes what its processes send to a trace.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct record_options {
    const char *output;
    char *const *command;
    bool all_calls;
    bool no_data;
    bool gpu_times;
    uint64_t max_size; // or 0
};

// Returns the program's status, as waitpid() gives it. If recording cannot start, the command ends
// before the program runs; later trouble costs the rest of the trace, and never the program.
int collector_record(const struct record_options *options);

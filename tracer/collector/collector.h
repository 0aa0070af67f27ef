// Runs a program with the tracer in it, and writes what its processes send to a trace.
#pragma once

#include "schema/trace/trace.h"

struct record_options {
    const char *output;
    char *const *command;
    bool all_calls;
    bool no_data;
    bool gpu_times;
    bool collectives;
    uint64_t max_size;     // or 0
    int64_t window;        // or 0
    run_label_list labels; // a later one replaces an earlier one with its key
    // Called with the finished trace, in a process of its own, so that no trouble in reading that
    // changes the program's status.
    void (*report)(const char *path);
};

// Ends the command as the program ended. If recording cannot start, the command ends before the
// program runs; later trouble costs the rest of the trace, and never the program.
_Noreturn void collector_record(const struct record_options *options);

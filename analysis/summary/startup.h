// The time that a program spends once, to start CUDA and to load its code. It hides in whichever
// call comes first: a cudaMalloc that creates the context takes a second, and the next
// microseconds.
#pragma once

#include "schema/trace/trace.h"

enum startup_part {
    STARTUP_INIT,         // cuInit, and the queries that the runtime makes with it
    STARTUP_CONTEXT,      // creating or retaining one
    STARTUP_MODULES,      // loading code, and looking up kernels and variables, which loads lazily
    STARTUP_FIRST_LAUNCH, // of each kernel in each context, which may load it
    STARTUP_PARTS,
};

// A zeroed struct is a new one.
struct startup {
    uint64_t times[STARTUP_PARTS];
    // CUPTI cannot report the first cuInit. Its time is known only where a library makes its next
    // call at once, as the runtime does.
    bool lacks_init;
    struct map processes; // how far each has come with that
    struct map launched;  // by kernel and context
};

// Takes every outermost call in order, with its nested ones, and returns how much of its duration
// was start-up.
int64_t startup_add(struct startup *startup, struct trace *trace, const struct call *call,
                    const call_list *nested);

// Leaves nothing to free.
void startup_finish(struct startup *startup);

uint64_t startup_total(const struct startup *startup);
